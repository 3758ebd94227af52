// ExecuTorch's runtime behind the command line of executor_runner, which no registry has.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>
#include <sstream>

using namespace executorch::extension;

int main(int count, char** words) {
  std::map<std::string, std::string> flags = {{"--num_executions", "1"}};
  for (int at = 1; at < count; ++at) {
    std::string word = words[at];
    flags[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  Module module(flags["--model_path"]);
  auto method = module.method_meta("forward");
  if (!method.ok()) return 1;

  std::vector<TensorPtr> tensors;
  std::vector<executorch::runtime::EValue> inputs, outputs;
  std::stringstream files(flags["--inputs"]);
  for (std::string path; std::getline(files, path, ',');) {
    auto form = method->input_tensor_meta(tensors.size());
    std::ifstream file(path, std::ios::binary);
    std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    if (!form.ok() || bytes.size() != form->nbytes()) return 1;
    std::vector<int> sizes(form->sizes().begin(), form->sizes().end());
    tensors.push_back(make_tensor_ptr(sizes, bytes, form->scalar_type()));
    inputs.emplace_back(*tensors.back());
  }

  int runs = std::stoi(flags["--num_executions"]);
  auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < runs; ++run) {
    auto result = module.forward(inputs);
    if (!result.ok()) return 1;
    outputs = *result;
  }
  std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("Model executed successfully %d time(s) in %f ms.\n", runs, time.count());

  for (size_t at = 0; flags.count("--output_file") && at < outputs.size(); ++at) {
    auto tensor = outputs[at].toTensor();
    std::ofstream(flags["--output_file"] + "-" + std::to_string(at) + ".bin", std::ios::binary)
        .write(tensor.const_data_ptr<char>(), tensor.nbytes());
  }
}
