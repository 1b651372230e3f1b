"""Theory against simulation along any parameter, described by data alone.

settings → draws → solves → summary → plot, with the formula evaluated in `formula`.
"""
