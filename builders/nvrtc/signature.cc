#include "builders/nvrtc/signature.h"

#include <cstdlib>

#include "support/demangle.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {

// Every name has the prefix, because the source's own macros are in force here.
std::string_view signature_templates() {
  return R"(

template <unsigned long opreg_size, class opreg_T> struct opreg_parameter;
template <class... opreg_T> struct opreg_list;
template <class opreg_T, bool = __is_enum(opreg_T)> struct opreg_plain { typedef opreg_T opreg_type; };
template <class opreg_T> struct opreg_plain<opreg_T, true> {
  typedef __underlying_type(opreg_T) opreg_type;
};
template <class opreg_T> struct opreg_of;
template <class opreg_T> struct opreg_of<opreg_T*> : opreg_of<opreg_T> {};
template <class... opreg_T> struct opreg_of<void(opreg_T...)> {
  typedef opreg_list<opreg_parameter<sizeof(opreg_T), typename opreg_plain<opreg_T>::opreg_type>...>
      opreg_type;
};
#ifdef __cpp_noexcept_function_type
template <class... opreg_T>
struct opreg_of<void(opreg_T...) noexcept> : opreg_of<void(opreg_T...)> {};
#endif
template <class opreg_T> __device__ char opreg_signature;
)";
}

std::string signature_expression(std::string_view kernel) {
  return fmt::format("&opreg_signature<opreg_of<decltype({})>::opreg_type>", kernel);
}

std::vector<KernelParameter> parameters_in(const std::string& lowered_signature) {
  // A type in an anonymous namespace makes the variable static, and that puts a prefix on its name.
  const auto mangled = std::min(lowered_signature.find("_Z"), lowered_signature.size());
  const auto demangled = demangle(lowered_signature.substr(mangled));
  if (!demangled) fail(ErrorKind::failed, "cannot read the signature {}", lowered_signature);

  // Each reads: opreg_parameter<8ul, float const*>
  constexpr std::string_view opening = "opreg_parameter<";
  const std::string_view text = *demangled;
  std::vector<KernelParameter> parameters;
  for (auto at = text.find(opening); at != std::string_view::npos; at = text.find(opening, at)) {
    const std::size_t size = std::strtoul(&text[at + opening.size()], nullptr, 10);
    const std::size_t begin = text.find(',', at) + 1;
    at = begin;
    for (int depth = 0; at < text.size() && (depth > 0 || text[at] != '>'); ++at) {
      depth += static_cast<int>(text[at] == '<') - static_cast<int>(text[at] == '>');
    }
    parameters.push_back({std::string(trim(text.substr(begin, at - begin))), size});
  }
  return parameters;
}

}  // namespace opreg
