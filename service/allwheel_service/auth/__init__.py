"""Who a caller is, and what its token allows."""
