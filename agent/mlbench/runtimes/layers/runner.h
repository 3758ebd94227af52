// What the runners share: the command line, the dump and the timing.
//
//   runner MODEL [--input NAME DTYPE 1x3x224x224 FILE]... [--backend NAME] [--precision fp32]
//          [--threads N] [--set KEY=VALUE]... [--runs N]
//          [--dump FOLDER [--own-outputs N] | --dump-outputs FOLDER]

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

using Shape = std::vector<int64_t>;

struct Input {
  std::string name, dtype;
  Shape shape;
  std::string bytes;
};

struct Job {
  std::string model, backend = "cpu", precision = "auto", dump;
  int threads = 0, runs = 0;
  size_t own_outputs = 0;  // where the host has added layers as outputs after them
  bool layers = false;  // dump more than the outputs
  std::vector<Input> inputs;
  std::map<std::string, std::string> settings;
};

inline std::string in_one_line(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  return text;
}

[[noreturn]] inline void fail(const std::string& cause) {
  std::printf("mlbench: error: %s\n", in_one_line(cause).c_str());
  std::fflush(stdout);
  std::_Exit(1);
}

// The run goes on, and the recipe decides whether it counts.
inline void report_fallback(bool whole, const std::string& cause) {
  std::printf("mlbench: %s on the CPU: %s\n", whole ? "all" : "partly", in_one_line(cause).c_str());
}

inline std::string read_file(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) fail("cannot open " + path);
  std::string bytes;
  char block[1 << 16];
  while (size_t count = std::fread(block, 1, sizeof block, file)) bytes.append(block, count);
  std::fclose(file);
  return bytes;
}

inline Job parse_job(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  int at = 1;
  auto next = [&]() -> std::string {
    if (at == count) fail("an argument is missing; the source of this runner lists them");
    return words[at++];
  };
  Job job;
  job.model = next();
  while (at < count) {
    const std::string flag = next(), value = next();
    if (flag == "--backend") job.backend = value;
    else if (flag == "--precision") job.precision = value;
    else if (flag == "--threads") job.threads = std::atoi(value.c_str());
    else if (flag == "--dump") job.dump = value, job.layers = true;
    else if (flag == "--dump-outputs") job.dump = value;
    else if (flag == "--own-outputs") job.own_outputs = std::atoi(value.c_str());
    else if (flag == "--runs") job.runs = std::atoi(value.c_str());
    else if (size_t sign = value.find('='); flag == "--set" && sign != value.npos)
      job.settings[value.substr(0, sign)] = value.substr(sign + 1);
    else if (flag == "--input") {
      Input input{value, next(), {}, {}};
      std::istringstream sizes(next());
      for (std::string size; std::getline(sizes, size, 'x');)
        input.shape.push_back(std::atoll(size.c_str()));
      input.bytes = read_file(next());
      job.inputs.push_back(input);
    } else fail("unknown argument " + flag + " " + value);
  }
  return job;
}

inline void check_size(const Input& input, size_t needed) {
  if (input.bytes.size() != needed)
    fail("the input " + input.name + " has " + std::to_string(input.bytes.size()) +
         " bytes, and the model takes " + std::to_string(needed));
}

// Values end to end in one file, and an index, which is written last.
class Dump {
 public:
  explicit Dump(const std::string& folder) : folder_(folder), values_(open("values.bin")) {}

  // The values follow, through `write`.
  void add(const std::string& name, const std::string& dtype, const Shape& shape) {
    index_ += index_.empty() ? "\n{\"name\": \"" : ",\n{\"name\": \"";
    for (unsigned char letter : name) {
      char escaped[8];
      const bool plain = letter >= ' ' && letter != '"' && letter != '\\';
      std::snprintf(escaped, sizeof escaped, plain ? "%c" : "\\u%04x", letter);
      index_ += escaped;
    }
    index_ += "\", \"file\": \"values.bin\", \"dtype\": \"" + dtype + "\", \"shape\": [";
    for (size_t axis = 0; axis < shape.size(); axis++)
      index_ += (axis ? ", " : "") + std::to_string(shape[axis]);
    index_ += "]}";
  }

  void write(const void* data, size_t size) { put(values_, data, size); }

  void finish() {
    std::FILE* index = open("tensor-index.json");
    index_ = "[" + index_ + "\n]\n";
    put(index, index_.data(), index_.size());
    if (std::fclose(values_) || std::fclose(index)) give_up();
  }

 private:
  [[noreturn]] void give_up() { fail("cannot write in " + folder_ + ": " + std::strerror(errno)); }

  std::FILE* open(const char* name) {
    std::FILE* file = std::fopen((folder_ + "/" + name).c_str(), "wb");
    if (!file) give_up();
    return file;
  }

  void put(std::FILE* file, const void* data, size_t size) {
    if (size && std::fwrite(data, 1, size, file) != size) give_up();
  }

  std::string folder_, index_;
  std::FILE* values_;
};

// Times `infer`, which includes the copying of inputs and outputs, and ends the run.
template <class Infer>
int time_and_finish(const Job& job, Infer infer) {
  const int warm_up = job.runs ? 3 : 0;
  std::vector<double> times;
  for (int run = -warm_up; run < job.runs; run++) {
    const auto start = std::chrono::steady_clock::now();
    infer();
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(took.count());
  }
  std::sort(times.begin(), times.end());
  if (const size_t count = times.size())
    std::printf("mlbench: median %.6f ms, min %.6f ms, max %.6f ms, of %zu runs\n",
                (times[count / 2] + times[(count - 1) / 2]) / 2, times[0], times.back(), count);
  std::puts("mlbench: done");
  return 0;
}
