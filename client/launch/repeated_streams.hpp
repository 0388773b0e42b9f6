// The standard streams of a program that is run several times: each run gets the same input, and only the first run's
// output is shown.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "client/base/helper_thread.hpp"
#include "common/base/files.hpp"

namespace pmugate::launch {

/// Stands in for this process's standard input, which programs inherit.
class RepeatedInput {
public:
    RepeatedInput();
    ~RepeatedInput() { stop(); }

    /// Makes the input begin again. A file is rewound, and a pipe is replayed from what earlier runs took. A terminal
    /// stays as it is.
    void restart();

private:
    void stop();
    void feed(int program);

    Descriptor pipe_, taken_;  ///< the original input if it is a pipe or a socket, and a copy of what was read from it
    off_t start_ = -1;         ///< the offset at which the input began, if it is a file
    Descriptor stop_;          ///< an event that ends the feeder
    std::unique_ptr<HelperThread> feeder_;
};

/// Drops standard output and keeps standard error back while it lives, for this process and the programs it starts.
class HeldOutput {
public:
    HeldOutput();
    ~HeldOutput() { release(); }

    /// Restores both streams, and returns the end of what went to standard error.
    std::string release();

private:
    Descriptor output_, errors_, held_;
};

}  // namespace pmugate::launch
