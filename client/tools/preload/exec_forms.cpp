// Stand-ins for the forms of exec that the C library builds on its own `execve` and `execvpe`. It calls those two
// directly, past any preloaded library. These call them by name, and so reach the stand-ins that are linked with them.
#include <alloca.h>
#include <unistd.h>

#include <cstdarg>
#include <cstddef>

#include "client/tools/preload/stand_in.hpp"

namespace {

/// `rest` has the words after `first`, a null pointer and, if `has_environment`, the environment.
int exec_list(decltype(::execve)* exec, const char* name, const char* first, std::va_list rest, bool has_environment) {
    std::va_list counted;
    va_copy(counted, rest);
    std::size_t count = 0;
    for (const char* word = first; word != nullptr; word = va_arg(counted, const char*)) ++count;
    va_end(counted);
    auto** words = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
    words[0] = const_cast<char*>(first);
    for (std::size_t at = 1; at <= count; ++at) words[at] = va_arg(rest, char*);
    return exec(name, words, has_environment ? va_arg(rest, char* const*) : environ);
}

}  // namespace

STAND_IN int execv(const char* path, char* const* words) noexcept { return execve(path, words, environ); }

STAND_IN int execvp(const char* file, char* const* words) noexcept { return execvpe(file, words, environ); }

/// Defines a form of exec that takes its words as a list, by one that takes them as a vector.
#define EXEC_WITH_LIST(name, exec, has_environment)                             \
    STAND_IN int name(const char* file, const char* first, ...) noexcept {      \
        std::va_list rest;                                                      \
        va_start(rest, first);                                                  \
        const int result = exec_list(exec, file, first, rest, has_environment); \
        va_end(rest);                                                           \
        return result;                                                          \
    }
EXEC_WITH_LIST(execl, execve, false)
EXEC_WITH_LIST(execlp, execvpe, false)
EXEC_WITH_LIST(execle, execve, true)
