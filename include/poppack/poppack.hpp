#pragma once

// Everything in the core library.

#include "poppack/log.hpp"
#include "poppack/probe.hpp"
#include "poppack/reader.hpp"
#include "poppack/stream_reader.hpp"
#include "poppack/writer.hpp"
