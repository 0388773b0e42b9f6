#include "client/launch/debug_info.hpp"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

// clang-format off
#define LIBDW_FUNCTIONS(X) \
    X(dwfl_begin) X(dwfl_end) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_standard_find_debuginfo) \
    X(dwfl_module_getsymtab) X(dwfl_module_getsym_info) X(dwfl_module_nextcu) \
    X(dwarf_ranges) X(dwarf_getsrclines) X(dwarf_onesrcline) \
    X(dwarf_lineaddr) X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_lineendsequence)
// clang-format on

namespace pmugate::launch {
namespace {

struct Libdw {
#define DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
    LIBDW_FUNCTIONS(DECLARE)
};

const std::optional<Libdw>& libdw() {
    static const auto loaded = []() -> std::optional<Libdw> {
        void* library = ::dlopen("libdw.so.1", RTLD_NOW);
        if (library == nullptr) return std::nullopt;
        Libdw functions;
#define FIND(name) \
    if (!(functions.name = reinterpret_cast<decltype(&::name)>(::dlsym(library, #name)))) return std::nullopt;
        LIBDW_FUNCTIONS(FIND)
        return functions;
    }();
    return loaded;
}

/// Keeps libdw from asking debuginfod's servers for what is not on this machine.
class WithoutDebuginfod {
public:
    WithoutDebuginfod() {
        if (const char* urls = std::getenv(variable)) urls_ = urls;
        ::unsetenv(variable);
    }
    ~WithoutDebuginfod() {
        if (!urls_.empty()) ::setenv(variable, urls_.c_str(), 1);
    }

private:
    static constexpr const char* variable = "DEBUGINFOD_URLS";
    std::string urls_;
};

/// Things that each cover a range of addresses.
template <typename Value>
class AddressRanges {
public:
    /// Adds a range, unless an earlier one begins at the same address.
    void add(std::uint64_t begin, std::uint64_t end, Value value) { by_begin_.try_emplace(begin, end, value); }
    const Value* find(std::uint64_t address) const {
        auto after = by_begin_.upper_bound(address);
        return after != by_begin_.begin() && address < (--after)->second.first ? &after->second.second : nullptr;
    }

private:
    std::map<std::uint64_t, std::pair<std::uint64_t, Value>> by_begin_;
};

}  // namespace

/// A file's functions and compilation units, indexed by address. libdw's own look-up searches symbols one by one, and
/// finds no unit that Clang has compiled.
struct DebugInfo::State {
    explicit State(const Libdw& library) : dw(library) {}

    const Libdw& dw;
    Dwfl_Callbacks callbacks{.find_debuginfo = dw.dwfl_standard_find_debuginfo};
    std::unique_ptr<Dwfl, decltype(&dwfl_end)> session{dw.dwfl_begin(&callbacks), dw.dwfl_end};
    AddressRanges<const char*> functions;
    AddressRanges<Dwarf_Die*> units;
    Dwarf_Addr bias = 0;

    void read(const std::string& path) {
        const WithoutDebuginfod offline;
        Dwfl_Module* module = dw.dwfl_report_elf(session.get(), path.c_str(), path.c_str(), -1, 0, true);
        if (dw.dwfl_report_end(session.get(), nullptr, nullptr) != 0 || module == nullptr) return;
        // Reads the symbols backwards: global ones come last, and are better names than their local aliases.
        for (int index = dw.dwfl_module_getsymtab(module); --index > 0;) {
            GElf_Sym symbol{};
            GElf_Addr address = 0;
            const char* name = dw.dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
            if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size != 0)
                functions.add(address, address + symbol.st_size, name);
        }
        for (Dwarf_Die* unit = nullptr; (unit = dw.dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
            Dwarf_Addr base = 0, begin = 0, end = 0;
            for (std::ptrdiff_t next = 0; (next = dw.dwarf_ranges(unit, next, &base, &begin, &end)) > 0;)
                units.add(begin + bias, end + bias, unit);
        }
    }

    /// Returns the source line of an address. Of several it takes the first: a function's own, before its body's.
    Dwarf_Line* line_at(Dwarf_Die* unit, Dwarf_Addr address) const {
        Dwarf_Lines* lines = nullptr;
        std::size_t count = 0;
        if (dw.dwarf_getsrclines(unit, &lines, &count) != 0) return nullptr;
        const auto address_of = [&](std::size_t index) {
            Dwarf_Addr found = 0;
            dw.dwarf_lineaddr(dw.dwarf_onesrcline(lines, index), &found);
            return found + bias;
        };
        std::size_t first = 0;
        for (std::size_t end = count; first < end;) {
            const std::size_t middle = first + (end - first) / 2;
            if (address_of(middle) < address)
                first = middle + 1;
            else
                end = middle;
        }
        for (std::size_t index = first; index < count && address_of(index) == address; ++index) {
            bool ends_sequence = false;
            dw.dwarf_lineendsequence(dw.dwarf_onesrcline(lines, index), &ends_sequence);
            if (!ends_sequence) return dw.dwarf_onesrcline(lines, index);
        }
        return first != 0 ? dw.dwarf_onesrcline(lines, first - 1) : nullptr;
    }
};

DebugInfo::DebugInfo(const std::string& path) {
    const auto& library = libdw();
    if (!library) return;
    state_ = std::make_unique<State>(*library);
    state_->read(path);
}

DebugInfo::~DebugInfo() = default;

bool DebugInfo::is_available() { return libdw().has_value(); }

SourcePlace DebugInfo::place_of(std::uint64_t address) const {
    SourcePlace place;
    if (!state_) return place;
    if (const char* const* symbol = state_->functions.find(address)) place.function = function_name(*symbol);
    Dwarf_Die* const* unit = state_->units.find(address);
    Dwarf_Line* line = unit != nullptr ? state_->line_at(*unit, address) : nullptr;
    const char* file = line != nullptr ? state_->dw.dwarf_linesrc(line, nullptr, nullptr) : nullptr;
    if (file != nullptr && state_->dw.dwarf_lineno(line, &place.line) == 0 && place.line != 0) {
        place.file = file;
        place.file.erase(0, place.file.rfind('/') + 1);
    }
    return place;
}

}  // namespace pmugate::launch
