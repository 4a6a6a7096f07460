"""The operator's upstream index: how it is asked, and the copies that are kept of its pages."""
