// The tool of mlbench's recipe ncnn/layers. MODEL is the .param file; --set weights=FILE names the
// .bin. Link what your ncnn was built with, such as -fopenmp and the glslang libraries.
//
//   c++ -std=c++17 -O2 runner.cpp -I NCNN/include/ncnn -L NCNN/lib -lncnn -fopenmp -o runner

#include <net.h>

#include "../layers/runner.h"

static ncnn::Mat as_mat(const Input& input) {
  const std::vector<int> size(input.shape.rbegin(), input.shape.rend());
  ncnn::Mat mat;
  if (size.size() <= 1) mat.create(size.empty() ? 1 : size[0]);
  if (size.size() == 2) mat.create(size[0], size[1]);
  if (size.size() == 3) mat.create(size[0], size[1], size[2]);
  if (size.size() == 4) mat.create(size[0], size[1], size[2], size[3]);
  const size_t channel = size_t(mat.w) * mat.h * mat.d * mat.elemsize;
  check_size(input, channel * mat.c);
  for (int at = 0; at < mat.c; at++)  // ncnn pads each channel
    std::memcpy(mat.channel(at).data, &input.bytes[at * channel], channel);
  return mat;
}

// Extracting has undone elempack, and widened the values to float32.
static void save(Dump& dump, const std::string& name, const ncnn::Mat& mat) {
  if (mat.empty() || mat.elemsize != sizeof(float)) return;
  const Shape shapes[] = {
      {mat.w}, {mat.h, mat.w}, {mat.c, mat.h, mat.w}, {mat.c, mat.d, mat.h, mat.w}};
  dump.add(name, "float32", shapes[mat.dims - 1]);
  for (int at = 0; at < mat.c; at++)
    dump.write(mat.channel(at).data, size_t(mat.w) * mat.h * mat.d * sizeof(float));
}

// ncnn moves to the CPU without failing.
static void report_placement(const ncnn::Net& net) {
  if (!NCNN_VULKAN) return report_fallback(true, "this build of ncnn has no Vulkan");
  if (!net.opt.use_vulkan_compute) return report_fallback(true, "ncnn found no Vulkan device");
  std::string on_cpu;
  bool on_gpu = false;
  for (const ncnn::Layer* layer : net.layers()) {
    if (layer->type == "Input" || layer->type == "Split") continue;
    on_gpu |= layer->support_vulkan;
    if (!layer->support_vulkan) on_cpu += " " + layer->name + " (" + layer->type + ")";
  }
  if (!on_cpu.empty()) report_fallback(!on_gpu, "Vulkan has no kernel for" + on_cpu);
}

int main(int count, char** words) {
  Job job = parse_job(count, words);
  ncnn::Net net;
  ncnn::Option& option = net.opt;
  if (job.threads) option.num_threads = job.threads;
  if (job.precision != "auto") {
    option.use_fp16_packed = option.use_fp16_storage = option.use_fp16_arithmetic =
        job.precision == "fp16";
    option.use_bf16_storage = job.precision == "bf16";
  }
  option.use_vulkan_compute = NCNN_VULKAN && job.backend == "vulkan";
  if (net.load_param(job.model.c_str())) fail("ncnn cannot load " + job.model);
  if (net.load_model(job.settings["weights"].c_str()))
    fail("ncnn cannot load the weights in " + job.settings["weights"]);
  if (job.backend == "vulkan") report_placement(net);

  std::vector<ncnn::Mat> inputs;
  for (const Input& input : job.inputs) inputs.push_back(as_mat(input));
  auto start = [&] {
    ncnn::Extractor extractor = net.create_extractor();
    for (size_t at = 0; at < inputs.size(); at++)
      if (extractor.input(job.inputs[at].name.c_str(), inputs[at]))
        fail("the model has no input " + job.inputs[at].name);
    return extractor;
  };
  auto extract = [&](ncnn::Extractor& extractor, int blob) {
    ncnn::Mat mat;
    if (int code = extractor.extract(blob, mat))
      fail("ncnn cannot compute " + net.blobs()[blob].name + ": error " + std::to_string(code));
    return mat;
  };

  if (!job.dump.empty()) {
    Dump dump(job.dump);
    ncnn::Extractor extractor = start();
    extractor.set_light_mode(false);  // which would drop each blob once it is used
    for (const ncnn::Layer* layer : net.layers())
      for (int blob : layer->tops) {
        const bool is_copy = layer->type == "Input" || layer->type == "Split";
        if (net.blobs()[blob].consumer < 0 || (job.layers && !is_copy))
          save(dump, net.blobs()[blob].name, extract(extractor, blob));
      }
    dump.finish();
  }
  return time_and_finish(job, [&] {
    ncnn::Extractor extractor = start();
    for (int blob : net.output_indexes()) extract(extractor, blob);
  });
}
