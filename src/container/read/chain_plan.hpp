#pragma once

#include <span>

#include "container/read/pieces.hpp"

namespace poppack::detail {

/// Prepares the load of some pieces from the front of `pieces`, which are in file order, and says
/// how many. If they have parents, it reads all their chains into `kept`, in one pass over the
/// file. It then puts each piece straight after its parent or its siblings' descendants, so that a
/// parent needs to be kept only briefly to be decoded only once.
std::size_t prepareChains(std::span<Piece> pieces, KeptChunks& kept, const ReaderOptions& options);

}  // namespace poppack::detail
