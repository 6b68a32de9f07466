"""What each function costs on this machine's node, as the profiles that planning uses.

measuring  one function's costs and waits
fitting    from those to a profile
run        all the functions, and the file
"""
