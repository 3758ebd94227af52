// The tool of mlbench's recipe openvino/layers. MODEL is an .xml, .onnx or .tflite file.
//
//   c++ -std=c++17 -O2 runner.cpp -I OV/include -L OV/lib/intel64 -lopenvino -o runner

#include <openvino/op/constant.hpp>
#include <openvino/op/parameter.hpp>
#include <openvino/op/result.hpp>
#include <openvino/runtime/core.hpp>
#include <set>

#include "../layers/runner.h"

static const std::map<std::string, std::string> TYPES = {
    {"f16", "float16"}, {"f32", "float32"}, {"f64", "float64"}, {"bf16", "bfloat16"},
    {"i8", "int8"},     {"i16", "int16"},   {"i32", "int32"},   {"i64", "int64"},
    {"u8", "uint8"},    {"u16", "uint16"},  {"u32", "uint32"},  {"u64", "uint64"},
    {"boolean", "bool"}};

// Its exceptions begin with the source lines that they passed.
static std::string cause_of(const std::exception& error) {
  std::printf("%s\n", error.what());
  std::istringstream lines(error.what());
  std::string cause;
  for (std::string line; std::getline(lines, line);)
    if (line.rfind("Exception from ", 0) && line.rfind("Check '", 0)) cause += line + " ";
  return cause;
}

// Makes an output of each named tensor that depends on the inputs, and returns all in their order.
static std::vector<std::set<std::string>> open_layers(ov::Model& model, bool inner) {
  std::vector<std::set<std::string>> layers;
  std::set<const ov::Node*> computed;
  for (const auto& node : model.get_ordered_ops()) {
    if (ov::is_type<ov::op::v0::Parameter>(node)) computed.insert(node.get());
    if (!node->get_input_size() || ov::is_type<ov::op::v0::Result>(node)) continue;
    for (const auto& input : node->input_values())
      if (computed.count(input.get_node())) computed.insert(node.get());
    for (const auto& output : node->outputs()) {
      bool is_result = false;
      for (const auto& user : output.get_target_inputs())
        is_result |= ov::is_type<ov::op::v0::Result>(user.get_node());
      if (is_result && output.get_names().empty())
        output.get_tensor().set_names({node->get_friendly_name()});
      if (output.get_names().empty() || !(is_result || (inner && computed.count(node.get()))))
        continue;
      if (!TYPES.count(output.get_element_type().get_type_name())) continue;
      layers.emplace_back(output.get_names().begin(), output.get_names().end());
      if (!is_result) model.add_output(output);
    }
  }
  return layers;
}

// AUTO and HETERO choose the CPU without a word.
static void report_placement(const ov::CompiledModel& compiled, const std::string& backend) {
  const auto devices = compiled.get_property(ov::execution_devices);
  size_t cpus = 0;
  for (const std::string& device : devices) cpus += device.find("CPU") != device.npos;
  if (cpus) report_fallback(cpus == devices.size(), backend + " chose the CPU");
}

// By name, or else by place, since a converter may rename the inputs.
static void feed(ov::InferRequest& request, const ov::CompiledModel& compiled, Job& job) {
  const auto& ports = compiled.inputs();
  if (ports.size() != job.inputs.size())
    fail("the model has " + std::to_string(ports.size()) + " inputs, and was given " +
         std::to_string(job.inputs.size()));
  std::set<size_t> fed;
  for (size_t place = 0; place < ports.size(); place++) {
    Input& input = job.inputs[place];
    size_t at = place;
    for (size_t other = 0; other < ports.size(); other++)
      if (ports[other].get_names().count(input.name)) at = other;
    const std::string type = ports[at].get_element_type().get_type_name();
    if (!fed.insert(at).second) fail("cannot tell which input is " + input.name);
    if (!TYPES.count(type) || TYPES.at(type) != input.dtype)
      fail("the input " + input.name + " is " + input.dtype + ", and the model takes " + type);
    ov::Tensor tensor(ports[at].get_element_type(), {input.shape.begin(), input.shape.end()});
    check_size(input, tensor.get_byte_size());
    std::memcpy(tensor.data(), input.bytes.data(), input.bytes.size());
    request.set_tensor(ports[at], tensor);
  }
}

int main(int count, char** words) try {
  Job job = parse_job(count, words);
  std::string device = job.backend;
  for (char& letter : device) letter = char(std::toupper(letter));
  ov::AnyMap settings(job.settings.begin(), job.settings.end());
  if (job.precision != "auto")
    settings["INFERENCE_PRECISION_HINT"] =
        job.precision == "bf16" ? job.precision : "f" + job.precision.substr(2);
  if (job.threads && device == "CPU") settings["INFERENCE_NUM_THREADS"] = job.threads;
  // Or AUTO would run the first inferences on the CPU, while the accelerator compiles.
  if (device.rfind("AUTO", 0) == 0) settings.emplace("ENABLE_STARTUP_FALLBACK", false);

  ov::Core core;
  const std::shared_ptr<ov::Model> model = core.read_model(job.model);
  std::vector<std::set<std::string>> layers;
  if (!job.dump.empty()) layers = open_layers(*model, job.layers);
  ov::CompiledModel compiled;
  try {
    compiled = core.compile_model(model, device, settings);
  } catch (const std::exception& error) {
    fail("cannot compile the model for " + device + ": " + cause_of(error));
  }
  ov::InferRequest request = compiled.create_infer_request();
  feed(request, compiled, job);
  request.infer();
  if (device != "CPU") report_placement(compiled, device);

  if (!job.dump.empty()) {
    Dump dump(job.dump);
    for (const auto& names : layers) {
      ov::Tensor tensor = request.get_tensor(*names.begin());
      const ov::Shape shape = tensor.get_shape();
      for (const std::string& name : names) {
        dump.add(name, TYPES.at(tensor.get_element_type().get_type_name()),
                 {shape.begin(), shape.end()});
        dump.write(tensor.data(), tensor.get_byte_size());
      }
    }
    dump.finish();
  }
  return time_and_finish(job, [&] { request.infer(); });
} catch (const std::exception& error) {
  fail(cause_of(error));
}
