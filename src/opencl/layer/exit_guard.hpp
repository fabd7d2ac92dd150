#pragma once

#include <functional>

// The layer calls the compiler where the program does not expect it to. That must not meet the end
// of the process, which destroys the compiler's static objects.
namespace poppack::opencl::layer {

/// Asks to be told of exit() before the static objects that exist by now are destroyed.
void watchForExit();

/// Does `work`, which must not throw, unless the process or this thread is ending.
void unlessExiting(const std::function<void()>& work);

/// Lets no more work begin, and waits for that of other threads.
void prepareForExit();

}  // namespace poppack::opencl::layer
