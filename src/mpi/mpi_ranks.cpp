#include <dlfcn.h>

#include <array>
#include <utility>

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

/// Some MPIs refuse null, even for an array that is empty.
const int* first(std::span<const int> values) {
  static constexpr int none = 0;
  return values.empty() ? &none : values.data();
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

class MpiNeighbourhood final : public Neighbourhood {
 public:
  explicit MpiNeighbourhood(Communicator graph) : graph_(std::move(graph)) {}

  void start(const Messages& sent, const Messages& received) override {
    check(MPI_Ineighbor_alltoallv(sent.data, first(sent.counts), first(sent.starts), unit_.handle,
                                  received.data, first(received.counts), first(received.starts),
                                  unit_.handle, graph_.handle, &request_),
          "MPI_Ineighbor_alltoallv");
  }

  void progress() override {
    int done = 0;
    check(MPI_Test(&request_, &done, MPI_STATUS_IGNORE), "MPI_Test");
  }

  // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): `start` made the request
  void wait() override { check(MPI_Wait(&request_, MPI_STATUS_IGNORE), "MPI_Wait"); }

 private:
  Communicator graph_;
  UnitType unit_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

class MpiRanks final : public Ranks {
 public:
  explicit MpiRanks(Communicator all) : all_(std::move(all)) {
    check(MPI_Comm_set_errhandler(all_.handle, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(all_.handle, &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(all_.handle, &size_), "MPI_Comm_size");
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
    check(MPI_Bcast(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, root, all_.handle),
          "MPI_Bcast");
  }

  void trade_counts(std::span<const int> sent, std::span<int> received) override {
    check(MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, all_.handle),
          "MPI_Alltoall");
  }

  void trade(const Messages& sent, const Messages& received) override {
    check(MPI_Alltoallv(sent.data, sent.counts.data(), sent.starts.data(), unit_.handle,
                        received.data, received.counts.data(), received.starts.data(), unit_.handle,
                        all_.handle),
          "MPI_Alltoallv");
  }

  std::unique_ptr<Neighbourhood> neighbourhood(std::span<const int> sources,
                                               std::span<const int> destinations) override {
    Communicator graph;
    check(MPI_Dist_graph_create_adjacent(all_.handle, static_cast<int>(sources.size()),
                                         first(sources), MPI_UNWEIGHTED,
                                         static_cast<int>(destinations.size()), first(destinations),
                                         MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph.handle),
          "MPI_Dist_graph_create_adjacent");
    return std::make_unique<MpiNeighbourhood>(std::move(graph));
  }

 private:
  /// Every collective call on a plan starts here.
  void reduce(std::span<double> values, MPI_Op operation) const {
    require_running_mpi();
    check(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                        operation, all_.handle),
          "MPI_Allreduce");
  }

  Communicator all_;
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
