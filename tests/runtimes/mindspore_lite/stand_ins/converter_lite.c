/* Stands in for converter_lite. With -DCONFIG_FILE it has the flags of 1.6, else those of 1.2. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lite.h"

#define IS(name, value) (!strcmp(flag(name, ""), value))
#define COMMON " --fmk --modelFile --outputFile --trainModel"

#ifdef CONFIG_FILE
#define KNOWN COMMON " --configFile --NoFusion "
static int quantizes(void) {
  static char text[FILE_BYTES + 1];
  if (!flag("configFile", NULL)) return 0;
  read_file(flag("configFile", ""), "", text);
  return strstr(text, "[common_quant_param]\nquant_type=WEIGHT_QUANT\nbit_num=8\n"
                      "min_quant_weight_size=0\nmin_quant_weight_channel=0\n") ? 1 : -1;
}
#else
#define KNOWN COMMON " --quantType --bitNum --quantWeightSize --quantWeightChannel "
static int quantizes(void) {
  if (!flag("quantType", NULL)) return 0;
  return IS("quantType", "WeightQuant") && IS("bitNum", "8") && IS("quantWeightSize", "0") &&
         IS("quantWeightChannel", "0") ? 1 : -1;
}
#endif

int main(int argc, char **argv) {
  static float model[FILE_BYTES / sizeof(float)];
  char path[1024], *bytes = (char *)model;
  int wrong = parse_flags(argc, argv, KNOWN) != NULL;
  int backbone = strstr(flag("modelFile", ""), "_bb.") != NULL;
  int expression = strstr(flag("modelFile", ""), "_expr_fwd.") != NULL;
  if (wrong || !IS("fmk", "MINDIR") || IS("trainModel", "true") == backbone ||
      IS("NoFusion", "true") != expression || quantizes() < 0) {
    puts("CONVERTER::FLAGS INIT FAILED:-600 Invalid input param by user.");
    return 255;
  }
  long size = read_file(flag("modelFile", ""), "", model);
  if (size < HEADER || memcmp(bytes, "MIND", 4)) {
    fputs("[ERROR] LITE(1,1,converter_lite):2021-01-01-00:00:00.000.000 [converter.cc:1] Load] "
          "Load MindIR file failed.\n", stderr);
    puts("CONVERT RESULT FAILED:-1 Common error code.");
    return 255;
  }
  if (bytes[HABIT] == 'u') {
    puts("CONVERT RESULT FAILED:-300 Failed to find operator.");
    return 255;
  }
  memcpy(bytes, "MSL2", 4);
  if (quantizes())
    for (int i = HEADER / 4; i < size / 4; i++) model[i] *= 1.01f;
  snprintf(path, sizeof path, "%s.ms", flag("outputFile", ""));
  if (write(open(path, O_WRONLY | O_CREAT, 0400), model, size) != size) return 255;
  puts("CONVERT RESULT SUCCESS:0");
  return 0;
}
