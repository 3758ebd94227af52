/* Stands in for benchmark_train. With -DLATER it also has the flags that 1.6 added.
 * Habits: `l` writes past a buffer, `c` crashes, `s` exits 0 in silence. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lite.h"

#ifdef LATER
#define MORE "--bbModelFile --lossName --virtualBatch --inputShapes --unifiedApi "
#else
#define MORE ""
#endif
#define KNOWN " --modelFile --inDataFile --expectedDataFile --epochs --numThreads " \
              "--accuracyThreshold --exportFile --inferenceFile --enableFp16 " MORE

static float model[FILE_BYTES / 4], expected[FILE_BYTES / 4], scratch[FILE_BYTES / 4];
static const char *name;

static int fail(const char *why, int status) {
  fprintf(stderr, "%sRun NetTrain %s Failed : %d\n", why, name, status);
  return 255;
}

static int compare(int size, float drift, int enforced) {
  float limit = atof(flag("accuracyThreshold", "0.5"));
  for (int i = 0; i < size; i++) scratch[i] = model[HEADER / 4 + i] * drift;
  float bias = mean_bias_percent(scratch, expected, size);
  puts("================ Comparing Forward Output data ================");
  printf("output is tensor Default/out\nData of model output: %g \n", scratch[0]);
  printf("Data of Ref output  : %g \nMean bias of tensor: %g%%\n", expected[0], bias);
  printf("Mean bias of all nodes/tensors: %g%% threshold is:%g\n", bias, limit);
  if (bias <= limit) return 1;
  fprintf(stderr, "Mean bias of all nodes/tensors is too big: %g%%\n", bias);
  if (!enforced) puts("Accuracy Error is big but not enforced");
  return !enforced;
}

int main(int argc, char **argv) {
  const char *wrong = parse_flags(argc, argv, KNOWN);
  if (wrong) {
    fprintf(stderr, "%s is not a valid flag\n\nusage: benchmark_train [options]\n", wrong + 2);
    return 255;
  }
  for (int i = 1; i < argc; i++) printf("%s%c", argv[i], i + 1 < argc ? ' ' : '\n');
  name = flag("modelFile", "");
  const char *backbone = flag("bbModelFile", NULL);
  long size = read_file(name, "", model) - HEADER;
  if (size < 0 || memcmp(model, "MSL2", 4) || (backbone && read_file(backbone, "", scratch) < 0))
    return fail("RunNetTrain CreateSession failed\n", -1);
  char habit = ((char *)model)[HABIT];
  if (habit == 's') return 0;
  if (habit == 'c') abort();
  if (habit == 'l') ((volatile char *)malloc(argc))[argc] = 0;

  puts("PrepareTime = 0 ms");
  long expected_size = read_file(flag("expectedDataFile", ""), "1.bin", expected);
  if (expected_size < 0 || read_file(flag("inDataFile", ""), "1.bin", scratch) < 0)
    return fail("ReadFile return nullptr\n", -1);
  if (expected_size != size) return fail("Output buffer and output file differ by size.\n", -1);
  if ((strstr(name, "train") || backbone) && atoi(flag("epochs", "1")))
    printf("Running train loops...\nModel = %s, NumThreads = %s, MinRunTime = 1.250000 ms, "
           "MaxRuntime = 1.750000 ms, AvgRunTime = 1.500000 ms\n", name, flag("numThreads", "1"));

  if (!compare(size / 4, 1, 1)) return fail("", -9);
  const char *exports[] = {flag("exportFile", NULL), flag("inferenceFile", NULL)};
  for (int i = 0; i < 2; i++)
    if (exports[i]) compare(size / 4, 1, 1), compare(size / 4, 1.03f, 0);
  printf("Run NetTrain %s Success.\nVmHWM:\t    2048 kB\n", name);
  return 0;
}
