"""Reads a source archive safely: `formats` lists its entries, and `unpacking` writes them."""
