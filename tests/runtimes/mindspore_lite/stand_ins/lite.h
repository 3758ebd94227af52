enum { FILE_BYTES = 4096, HEADER = 8, HABIT = 4 };

/* The first argument that `known`, a list such as " --a --b ", lacks; or NULL. */
const char *parse_flags(int argc, char **argv, const char *known);
const char *flag(const char *name, const char *otherwise);
long read_file(const char *stem, const char *suffix, void *buffer);
float mean_bias_percent(const float *out, const float *ref, int size);
