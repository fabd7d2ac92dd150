#pragma once

// Includes the whole core library. Start with Writer to save a file, Reader to load from a file,
// and probe() to check a file cheaply.
//
// A Poppack file is a list of sections. Each section has a descriptor (its name and other facts
// about it) and a payload (its bytes). docs/container.md has examples, and defines the other terms.

#include "poppack/call.hpp"
#include "poppack/log.hpp"
#include "poppack/model.hpp"
#include "poppack/operator.hpp"
#include "poppack/probe.hpp"
#include "poppack/reader.hpp"
#include "poppack/rewrite.hpp"
#include "poppack/staging.hpp"
#include "poppack/stream_reader.hpp"
#include "poppack/weights.hpp"
#include "poppack/writer.hpp"
