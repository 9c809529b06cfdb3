"""Have we heard this caller before?"""
