"""Who said each line?"""
