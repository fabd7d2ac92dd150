#include <algorithm>
#include <array>

#include "opencl/shared/driver.hpp"

namespace poppack::opencl {
namespace {

using namespace detail;

// A multiple of the format's chunk, so that none is read twice.
constexpr std::size_t kSlotSize = 8 << 20;

cl_context contextOf(cl_command_queue queue) {
  const Answer answer = ask(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  check(answer.status, "clGetCommandQueueInfo");
  return answer.one<cl_context>();
}

// Host memory of the driver's own, which a GPU's driver pins and copies from without waiting.
class StagingSlot {
 public:
  StagingSlot(cl_command_queue queue, std::size_t size) : queue_(queue) {
    cl_int status = CL_SUCCESS;
    buffer_ = own(clCreateBuffer(contextOf(queue), CL_MEM_ALLOC_HOST_PTR, size, nullptr, &status),
                  clReleaseMemObject);
    check(status, "clCreateBuffer");
    memory_ = {clEnqueueMapBuffer(queue, buffer_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                  size, 0, nullptr, nullptr, &status),
               size};
    check(status, "clEnqueueMapBuffer");
  }
  StagingSlot(const StagingSlot&) = delete;
  StagingSlot& operator=(const StagingSlot&) = delete;

  ~StagingSlot() {
    drain();
    cl_event unmapped = nullptr;
    if (clEnqueueUnmapMemObject(queue_, buffer_.get(), memory_.data(), 0, nullptr, &unmapped) ==
        CL_SUCCESS) {
      clWaitForEvents(1, &unmapped);
      clReleaseEvent(unmapped);
    }
  }

  std::size_t room() const { return memory_.size() - used_; }

  /// Reads, checks and sends off `size` bytes of the payload from `offset`.
  void send(const Upload& upload, std::size_t offset, std::size_t size) {
    const MutableBytes piece = memory_.subspan(used_, size);
    upload.section.readInto(piece, offset);
    cl_event copy = nullptr;
    check(clEnqueueWriteBuffer(queue_, upload.buffer, CL_FALSE, upload.offset + offset, size,
                               piece.data(), 0, nullptr, &copy),
          "clEnqueueWriteBuffer");
    copies_.push_back(copy);
    used_ += size;
  }

  /// Waits until the device has taken all that is here.
  cl_int drain() noexcept {
    cl_int status = CL_SUCCESS;
    for (cl_event copy : copies_) {
      if (const cl_int result = clWaitForEvents(1, &copy); result != CL_SUCCESS) status = result;
      clReleaseEvent(copy);
    }
    copies_.clear();
    used_ = 0;
    return status;
  }

 private:
  cl_command_queue queue_;
  Owned<cl_mem> buffer_;
  MutableBytes memory_;
  std::size_t used_ = 0;
  std::vector<cl_event> copies_;
};

void requireRoom(const Upload& upload) {
  const Answer answer = ask(clGetMemObjectInfo, upload.buffer, CL_MEM_SIZE);
  check(answer.status, "clGetMemObjectInfo");
  const auto size = answer.one<std::size_t>();
  if (upload.offset <= size && upload.section.size() <= size - upload.offset) return;
  throw Error(ErrorCode::Mismatch,
              upload.section.toString() + " has " + std::to_string(upload.section.size()) +
                  " bytes, which do not fit at " + std::to_string(upload.offset) +
                  " in a buffer of " + std::to_string(size));
}

}  // namespace

void upload(cl_command_queue queue, std::span<const Upload> uploads) {
  std::size_t total = 0;
  for (const Upload& one : uploads) {
    requireRoom(one);
    total += one.section.size();
  }
  std::array<std::optional<StagingSlot>, 3> slots;
  std::size_t current = 0;
  for (const Upload& one : uploads) {
    for (std::size_t done = 0; done < one.section.size();) {
      const std::size_t size = std::min(one.section.size() - done, kSlotSize);
      if (slots[current] && slots[current]->room() < size) {
        check(clFlush(queue), "clFlush");
        current = (current + 1) % slots.size();
        if (slots[current]) check(slots[current]->drain(), "clWaitForEvents");
      }
      if (!slots[current]) slots[current].emplace(queue, std::min(total, kSlotSize));
      slots[current]->send(one, done, size);
      done += size;
    }
  }
  for (auto& slot : slots) {
    if (slot) check(slot->drain(), "clWaitForEvents");
  }
}

cl_mem upload(cl_command_queue queue, const Section& section, cl_mem_flags flags) {
  cl_int status = CL_SUCCESS;
  // OpenCL has no empty buffers.
  const std::size_t size = std::max<std::size_t>(section.size(), 1);
  const Owned<cl_mem> buffer =
      own(clCreateBuffer(contextOf(queue), flags, size, nullptr, &status), clReleaseMemObject);
  check(status, "clCreateBuffer");
  upload(queue, std::array{Upload{section, buffer.get()}});
  check(clRetainMemObject(buffer.get()), "clRetainMemObject");
  return buffer.get();
}

}  // namespace poppack::opencl
