// The fuzz targets: one for each parser of our own.
//
// A target may refuse its input, with the exception that its parser documents. Anything else that
// it throws is a finding. What a parser accepts is then used as its callers would use it, and held
// to what its header promises, since a parser that lets nonsense through only moves the crash.
#pragma once

#include <string_view>

namespace hsarr::fuzz {

void code_object(std::string_view input);
void faults_and_schedule(std::string_view input);
void kernel_code(std::string_view input);
void log_file(std::string_view input);
void machine_file(std::string_view input);
void rocminfo_text(std::string_view input);

// Makes a finding of a broken promise.
void expect(bool holds, const char* promise);

}  // namespace hsarr::fuzz
