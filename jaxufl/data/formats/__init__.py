"""The first stage: reading a file into a table, named arrays or a list of images. `registry` lists the formats."""

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
