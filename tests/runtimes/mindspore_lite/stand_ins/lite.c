/* Stands in for MindSpore Lite's libraries: flag parsing, files and the mean bias formula.
 * A model is "MIND" or "MSL2", a letter for how it misbehaves, then its output as float32. */
#include "lite.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int count;
static char **words;

const char *parse_flags(int argc, char **argv, const char *known) {
  count = argc, words = argv;
  for (int i = 1; i < argc; i++) {
    char key[256];
    snprintf(key, sizeof key, " %.*s ", (int)strcspn(argv[i], "="), argv[i]);
    if (!strchr(argv[i], '=') || !strstr(known, key)) return argv[i];
  }
  return NULL;
}

const char *flag(const char *name, const char *otherwise) {
  size_t length = strlen(name);
  for (int i = 1; i < count; i++)
    if (!strncmp(words[i] + 2, name, length) && words[i][length + 2] == '=')
      return words[i] + length + 3;
  return otherwise;
}

long read_file(const char *stem, const char *suffix, void *buffer) {
  char path[1024];
  snprintf(path, sizeof path, "%s%s", stem, suffix);
  FILE *file = fopen(path, "rb");
  if (!file) return -1;
  long size = fread(buffer, 1, FILE_BYTES, file);
  fclose(file);
  return size;
}

float mean_bias_percent(const float *out, const float *ref, int size) {
  float total = 0;
  int counted = 0;
  for (int i = 0; i < size; i++) {
    float gap = __builtin_fabsf(out[i] - ref[i]), scale = __builtin_fabsf(ref[i]);
    if (!(gap > 1e-8f + 1e-5f * scale) || (scale == 0 && gap <= 1e-5f)) continue;
    total += scale == 0 ? gap : gap / (scale + FLT_MIN);
    counted++;
  }
  return counted ? 100 * total / counted : 0;
}
