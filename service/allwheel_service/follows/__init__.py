"""Projects whose new upstream releases the farm builds by itself."""
