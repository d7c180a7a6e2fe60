#include "runtime/formats/cpuprofile/reader.h"
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    return fuzz_reader(cpuprofile_read, bytes, length);
}
