"""The upstream index: how it is asked, what its pages say, and the copies that are kept."""
