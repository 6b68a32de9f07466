"""What each function costs on this machine's node, as the profiles that planning uses.

measuring   one function's costs and waits
fitting     from those to a profile
timing      its bursts, block by block, for the simulator's workers
cases       the chains that the simulator is checked on
observing   those on the node
predicting  and in the simulator
checking    the comparison
mixing      batches of several chains or sizes
rounds      timing and observing, by turns
run         all the functions, and the file
"""
