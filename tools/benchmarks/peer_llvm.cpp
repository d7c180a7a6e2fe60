// The cases of LLVM's TimeProfiler, whose only argument is one string.
#include "tools/benchmarks/worker.h"

#include <llvm/Support/TimeProfiler.h>
#include <malloc.h>

CASE(span) {
    REPEAT llvm::TimeTraceScope span("Span");
}

CASE(span_args) {
    REPEAT llvm::TimeTraceScope span("Span", opaque(TEXT_28_BYTES));
}

int main() {
    // It keeps every span in a list that only grows, so each batch gets a new one. malloc keeps
    // the pages, or their faults would be charged to it where a wrapped ring has none.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    worker.prepare = [] {
        llvm::timeTraceProfilerCleanup();
        llvm::timeTraceProfilerInitialize(0, "bench");
    };
    serve_cases();
}
