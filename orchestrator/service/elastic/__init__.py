"""Scales overloaded instances out and back in, and swaps functions on FPGAs, by the policies that timelines use."""
