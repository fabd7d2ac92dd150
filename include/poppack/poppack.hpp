#pragma once

// Everything in the core library.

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
