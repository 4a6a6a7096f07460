"""The compilers as a build sees them: behind shims, and installed where the image lacks them."""
