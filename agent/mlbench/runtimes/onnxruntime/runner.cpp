// The tool of mlbench's recipe onnxruntime/layers. It saves every output of the model.
//
//   c++ -std=c++17 -O2 runner.cpp -I ORT/include -L ORT/lib -lonnxruntime -ldl -o runner

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include "../layers/runner.h"

// The oldest API that has all that is used here, so that one build serves later libraries too.
static const OrtApi* const ort = OrtGetApiBase()->GetApi(14);

// By ONNX's number for the type. A size of 0 marks one that is left out of the dump.
static const std::vector<std::pair<std::string, size_t>> TYPES = {
    {"", 0},        {"float32", 4}, {"uint8", 1},  {"int8", 1},   {"uint16", 2},
    {"int16", 2},   {"int32", 4},   {"int64", 8},  {"", 0},       {"bool", 1},
    {"float16", 2}, {"float64", 8}, {"uint32", 4}, {"uint64", 8}, {"", 0},
    {"", 0},        {"bfloat16", 2}, {"float8_e4m3fn", 1}, {"float8_e4m3fnuz", 1},
    {"float8_e5m2", 1}, {"float8_e5m2fnuz", 1}};

static void check(OrtStatus* status) {
  if (status) fail(ort->GetErrorMessage(status));
}

// Says why it could not.
static std::string add_provider(OrtSessionOptions* options, const Job& job) {
  std::vector<const char*> keys, values;
  for (const auto& [key, value] : job.settings)
    keys.push_back(key.c_str()), values.push_back(value.c_str());
  OrtStatus* status = nullptr;
  if (job.backend == "nnapi") {
    using Append = OrtStatus* (*)(OrtSessionOptions*, uint32_t);
    void* append = dlsym(RTLD_DEFAULT, "OrtSessionOptionsAppendExecutionProvider_Nnapi");
    if (!append) return "this build of ONNX Runtime has no NNAPI";
    const uint32_t use_fp16 = 1, cpu_disabled = 4;  // NNAPI has a CPU fallback of its own
    status = Append(append)(options, cpu_disabled | (job.precision == "fp16" ? use_fp16 : 0));
  } else if (job.backend == "cuda") {
    OrtCUDAProviderOptionsV2* cuda;
    status = ort->CreateCUDAProviderOptions(&cuda);
    if (!status) check(ort->UpdateCUDAProviderOptions(cuda, keys.data(), values.data(), keys.size()));
    if (!status) status = ort->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda);
  } else {
    const std::map<std::string, std::string> names = {
        {"xnnpack", "XNNPACK"}, {"qnn", "QNN"},           {"coreml", "CoreML"},
        {"webgpu", "WebGPU"},   {"openvino", "OpenVINO"}, {"snpe", "SNPE"}};
    const std::string name = names.count(job.backend) ? names.at(job.backend) : job.backend;
    status = ort->SessionOptionsAppendExecutionProvider(options, name.c_str(), keys.data(),
                                                        values.data(), keys.size());
  }
  return status ? ort->GetErrorMessage(status) : "";
}

// A provider may start, and then leave nodes to the CPU. Only the profile tells.
static void report_placement(OrtSession* session, OrtAllocator* allocator, const Job& job) {
  char* path;
  check(ort->SessionEndProfiling(session, allocator, &path));
  const std::string profile = read_file(path);
  auto count = [&](const char* text) {
    size_t found = 0;
    for (size_t at = 0; (at = profile.find(text, at)) != profile.npos; at++) found++;
    return found;
  };
  const size_t all = count("\"provider\""), on_cpu = count("\"CPUExecutionProvider\"");
  if (on_cpu || !all)
    report_fallback(on_cpu == all, job.backend + " took " + std::to_string(all - on_cpu) + " of " +
                                       std::to_string(all) + " nodes");
}

static OrtValue* as_value(Input& input, const OrtMemoryInfo* memory) {
  size_t type = 0;
  while (type < TYPES.size() && TYPES[type].first != input.dtype) type++;
  if (type == TYPES.size()) fail("cannot feed " + input.dtype + " to " + input.name);
  OrtValue* value;
  check(ort->CreateTensorWithDataAsOrtValue(memory, input.bytes.data(), input.bytes.size(),
                                            input.shape.data(), input.shape.size(),
                                            ONNXTensorElementDataType(type), &value));
  return value;
}

static void save(Dump& dump, const char* name, OrtValue* value) {
  int is_tensor;
  check(ort->IsTensor(value, &is_tensor));
  if (!is_tensor) return;
  OrtTensorTypeAndShapeInfo* about;
  ONNXTensorElementDataType type;
  size_t rank, size;
  check(ort->GetTensorTypeAndShape(value, &about));
  check(ort->GetTensorElementType(about, &type));
  check(ort->GetDimensionsCount(about, &rank));
  check(ort->GetTensorShapeElementCount(about, &size));
  Shape shape(rank);
  check(ort->GetDimensions(about, shape.data(), rank));
  ort->ReleaseTensorTypeAndShapeInfo(about);
  if (size_t(type) >= TYPES.size() || !TYPES[type].second) return;
  void* data;
  check(ort->GetTensorMutableData(value, &data));
  dump.add(name, TYPES[type].first, shape);
  dump.write(data, size * TYPES[type].second);
}

int main(int count, char** words) {
  Job job = parse_job(count, words);
  if (!ort) fail("this runner needs ONNX Runtime 1.14 or later");
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  OrtEnv* environment;
  OrtSessionOptions* options;
  OrtAllocator* allocator;
  OrtMemoryInfo* memory;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "mlbench", &environment));
  check(ort->DisableTelemetryEvents(environment));
  check(ort->CreateSessionOptions(&options));
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  check(ort->SetIntraOpNumThreads(options, job.threads));
  bool accelerated = job.backend != "cpu";
  if (!accelerated) {
    for (const auto& [key, value] : job.settings)
      check(ort->AddSessionConfigEntry(options, key.c_str(), value.c_str()));
  } else if (const std::string refusal = add_provider(options, job); !refusal.empty()) {
    report_fallback(true, refusal);
    accelerated = false;
  }
  if (accelerated) check(ort->EnableProfiling(options, "profile"));
  OrtSession* session;
  check(ort->CreateSession(environment, job.model.c_str(), options, &session));

  std::vector<const char*> input_names, output_names;
  std::vector<OrtValue*> inputs;
  for (Input& input : job.inputs)
    input_names.push_back(input.name.c_str()), inputs.push_back(as_value(input, memory));
  size_t output_count;
  check(ort->SessionGetOutputCount(session, &output_count));
  for (size_t at = 0; at < output_count; at++) {
    char* name;
    check(ort->SessionGetOutputName(session, at, allocator, &name));
    output_names.push_back(name);
  }
  std::vector<OrtValue*> outputs(output_count);
  auto infer = [&] {
    for (OrtValue*& output : outputs) ort->ReleaseValue(output), output = nullptr;
    check(ort->Run(session, nullptr, input_names.data(), inputs.data(), inputs.size(),
                   output_names.data(), output_count, outputs.data()));
  };

  infer();
  if (accelerated) report_placement(session, allocator, job);
  if (!job.dump.empty()) {
    Dump dump(job.dump);
    for (size_t step = 0; step < output_count; step++) {  // in the order of execution
      const size_t at = (step + job.own_outputs) % output_count;
      save(dump, output_names[at], outputs[at]);
    }
    dump.finish();
  }
  time_and_finish(job, infer);
  ort->ReleaseSession(session);
  ort->ReleaseEnv(environment);
}
