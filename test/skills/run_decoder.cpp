// Usage: run_decoder DECODER LABEL. Prints tasks.json, then the forces for four unit noise vectors.
#include <ATen/ops/eye.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int, char** arguments) {
  torch::jit::ExtraFilesMap extra_files{{"tasks.json", ""}};
  auto decoder = torch::jit::load(arguments[1], std::nullopt, extra_files);
  auto noise = at::eye(4, decoder.attr("prior_mean").toTensor().size(1));
  auto forces = decoder.forward({noise, std::stoi(arguments[2])}).toTensor().contiguous();
  std::cout << extra_files["tasks.json"] << '\n';
  for (int64_t index = 0; index < forces.numel(); ++index) {
    std::cout << forces.data_ptr<float>()[index] << '\n';
  }
}
