#include <dlfcn.h>

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "core/fail.hpp"
#include "farfold/mpi.hpp"

namespace farfold::detail {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail(ErrorCode::device_failure, call, " failed: ", text.data());
}

bool has_ended() {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

/// Plans may outlive MPI, which has then freed all.
struct Communicator {
  Communicator() = default;
  Communicator(Communicator&& other) noexcept
      : handle(std::exchange(other.handle, MPI_COMM_NULL)) {}
  ~Communicator() {
    if (handle != MPI_COMM_NULL && !has_ended()) MPI_Comm_free(&handle);
  }

  MPI_Comm handle = MPI_COMM_NULL;
};

struct UnitType {
  UnitType() {
    check(MPI_Type_contiguous(unit_bytes, MPI_BYTE, &handle), "MPI_Type_contiguous");
    check(MPI_Type_commit(&handle), "MPI_Type_commit");
  }
  UnitType(const UnitType&) = delete;
  UnitType& operator=(const UnitType&) = delete;
  ~UnitType() {
    if (!has_ended()) MPI_Type_free(&handle);
  }

  MPI_Datatype handle = MPI_DATATYPE_NULL;
};

/// Sends and receives one by one: Open MPI lists those calls as taking device memory, and no
/// neighbourhood collective.
class MpiNeighbourhood final : public Neighbourhood {
 public:
  MpiNeighbourhood(std::shared_ptr<const Communicator> all, std::span<const int> sources,
                   std::span<const int> destinations)
      : all_(std::move(all)),
        sources_(sources.begin(), sources.end()),
        destinations_(destinations.begin(), destinations.end()),
        requests_(sources.size() + destinations.size(), MPI_REQUEST_NULL) {}

  void start(const Messages& sent, const Messages& received) override {
    auto request = requests_.begin();
    const auto post = [&](auto call, const char* name, const Messages& messages,
                          std::span<const int> peers) {
      for (std::size_t i = 0; i < peers.size(); ++i, ++request) {
        if (messages.counts[i] == 0) continue;
        check(call(static_cast<std::byte*>(messages.data) +
                       std::int64_t{messages.starts[i]} * unit_bytes,
                   messages.counts[i], unit_.handle, peers[i], 0, all_->handle, &*request),
              name);
      }
    };
    post(MPI_Irecv, "MPI_Irecv", received, sources_);
    post(MPI_Isend, "MPI_Isend", sent, destinations_);
  }

  void progress() override {
    int done = 0;
    check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done,
                      MPI_STATUSES_IGNORE),
          "MPI_Testall");
  }

  void wait() override {
    check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE),
          "MPI_Waitall");
  }

 private:
  std::shared_ptr<const Communicator> all_;
  std::vector<int> sources_, destinations_;
  UnitType unit_;
  std::vector<MPI_Request> requests_;
};

class MpiRanks final : public Ranks {
 public:
  explicit MpiRanks(Communicator all) : all_(std::make_shared<Communicator>(std::move(all))) {
    check(MPI_Comm_set_errhandler(all_->handle, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(all_->handle, &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(all_->handle, &size_), "MPI_Comm_size");
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  /// Asks the MPI that is loaded, which need not be the build that we were compiled against. The
  /// query is an extension of Open MPI and MPICH.
  [[nodiscard]] bool takes_device_memory() const override {
    const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
    return query != nullptr && query() != 0;
  }

  void minimum(std::span<double> values) override { reduce(values, MPI_MIN); }
  void sum(std::span<double> values) override { reduce(values, MPI_SUM); }

  void broadcast(std::span<std::byte> bytes, int root) override {
    check(MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, root, all_->handle),
          "MPI_Bcast");
  }

  void trade_counts(std::span<const int> sent, std::span<int> received) override {
    check(MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, all_->handle),
          "MPI_Alltoall");
  }

  void trade(const Messages& sent, const Messages& received) override {
    check(MPI_Alltoallv(sent.data, sent.counts.data(), sent.starts.data(), unit_.handle,
                        received.data, received.counts.data(), received.starts.data(), unit_.handle,
                        all_->handle),
          "MPI_Alltoallv");
  }

  std::unique_ptr<Neighbourhood> neighbourhood(std::span<const int> sources,
                                               std::span<const int> destinations) override {
    return std::make_unique<MpiNeighbourhood>(all_, sources, destinations);
  }

 private:
  /// Every collective call on a plan starts here.
  void reduce(std::span<double> values, MPI_Op operation) const {
    require_running_mpi();
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                        operation, all_->handle),
          "MPI_Allreduce");
  }

  std::shared_ptr<const Communicator> all_;
  UnitType unit_;
  int rank_ = 0, size_ = 0;
};

}  // namespace

void require_running_mpi() {
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) fail(ErrorCode::invalid_argument, "MPI_Init has not been called");
  if (has_ended()) fail(ErrorCode::invalid_argument, "MPI_Finalize has been called");
}

std::shared_ptr<Ranks> make_mpi_ranks(MPI_Comm communicator) {
  require_running_mpi();
  if (communicator == MPI_COMM_NULL) {
    fail(ErrorCode::invalid_argument, "communicator is MPI_COMM_NULL");
  }
  int joins_groups = 0;
  check(MPI_Comm_test_inter(communicator, &joins_groups), "MPI_Comm_test_inter");
  if (joins_groups != 0) fail(ErrorCode::invalid_argument, "communicator is an intercommunicator");
  Communicator copy;
  check(MPI_Comm_dup(communicator, &copy.handle), "MPI_Comm_dup");
  return guarded("the communicator", [&] { return std::make_shared<MpiRanks>(std::move(copy)); });
}

}  // namespace farfold::detail
