"""Hours or years of a network's life: SimPy runs the events, a fluid model the traffic, and the kernel samples it."""
