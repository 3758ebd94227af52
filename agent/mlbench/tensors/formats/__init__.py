"""One reader for each format of tensor file. A reader checks a header; it loads no values."""
