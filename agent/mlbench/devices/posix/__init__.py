"""Any device that offers a POSIX shell over a link: sessions, work folders and the cache."""
