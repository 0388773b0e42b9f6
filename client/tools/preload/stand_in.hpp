#pragma once

/// Marks a function of a preloaded library that takes the place of another library's function of the same name.
#define STAND_IN extern "C" [[gnu::visibility("default")]]
