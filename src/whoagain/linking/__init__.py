"""From the speakers of many calls to callers. `pipeline` lists the stages."""
