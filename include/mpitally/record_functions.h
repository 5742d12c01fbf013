/* The MPI functions, types and operations that a record names by number. libc alone.
 * A change to the order of a list needs a new RECORD_MAGIC. */
#pragma once

typedef enum {
    KIND_INIT,
    KIND_SESSION_INIT,
    KIND_SESSION_FINALIZE,
    KIND_FINALIZE,
    KIND_ABORT,
    KIND_MESSAGE,    /* sends, receives or both */
    KIND_PERSISTENT, /* prepares that for MPI_Start */
    KIND_PROBE,
    KIND_START,
    KIND_WAIT, /* or test */
    KIND_CANCEL,
    KIND_REQUEST_FREE,
    KIND_COLLECTIVE, /* on a communicator, a window or a file */
    KIND_POST,
    KIND_ACCESS_START,
    KIND_COMPLETE,
    KIND_EXPOSURE_END,
    KIND_LOCK,
    KIND_UNLOCK,
    KIND_FLUSH,
    KIND_ACCESS,
    KIND_CONNECT,
    KIND_OTHER, /* may take long, for reasons that are not recorded */
    /* These only keep track of handles, and are not listed among the calls. */
    KIND_COMM_FREE,
    KIND_COMM_NAME,
    KIND_TYPE_NEW,
    KIND_TYPE_FREE,
} RecordKind;

typedef enum {
    MODE_NONE,
    MODE_STANDARD,
    MODE_SYNCHRONOUS,
    MODE_BUFFERED,
    MODE_POLL, /* never blocks */
    MODE_ANY,  /* waits for one of its requests */
    MODE_GET,
    MODE_BARRIER,
    MODE_BCAST,
    MODE_REDUCE,
    MODE_ALLREDUCE,
    MODE_SCAN,
    MODE_GATHER,
    MODE_SCATTER,
    MODE_ALLGATHER, /* or all to all */
    MODE_REDUCE_SCATTER,
    MODE_GATHERV,
    MODE_SCATTERV,
    MODE_ALLGATHERV,
    MODE_ALLTOALLV,
    MODE_NEW_COMM,
    MODE_NEW_GROUPS, /* a communicator whose members share no parent */
    MODE_NEW_WINDOW,
    MODE_NEW_FILE,
} RecordMode;

/* A row is a name, a kind, a mode, and a letter for each leading argument. A LARGE function also
 * has a form that ends in _c, whose counts have 64 bits. A HOT one has a faster way for a
 * call that repeats an earlier one.
 *
 *   b n t   buffer, count and type to send     B N T   the same to receive, or at the target
 *   d g     destination and its tag            s G     source and its tag
 *   v V     counts for each rank               r o     root, operation
 *   c f     communicator or window, file       C F     the address of one that is freed
 *   m       where a new handle goes            q       where a new request goes
 *   i Q     a number of requests, and those    S k     status or statuses, flag
 *   x       the index that completed           y X     how many completed, and their indexes
 *   a u     what only this kind knows          _       not looked at */
#define RECORD_FUNCTIONS(PLAIN, LARGE, HOT, HOT_LARGE)                                             \
    PLAIN(Init, KIND_INIT, MODE_NONE, "__")                                                        \
    PLAIN(Init_thread, KIND_INIT, MODE_NONE, "____")                                               \
    PLAIN(Session_init, KIND_SESSION_INIT, MODE_NONE, "__m")                                       \
    PLAIN(Session_finalize, KIND_SESSION_FINALIZE, MODE_NONE, "_")                                 \
    PLAIN(Finalize, KIND_FINALIZE, MODE_NONE, "")                                                  \
    PLAIN(Abort, KIND_ABORT, MODE_NONE, "_a")                                                      \
    HOT_LARGE(Send, KIND_MESSAGE, MODE_STANDARD, "bntdgc")                                         \
    HOT_LARGE(Isend, KIND_MESSAGE, MODE_STANDARD, "bntdgcq")                                       \
    LARGE(Send_init, KIND_PERSISTENT, MODE_STANDARD, "bntdgcq")                                    \
    HOT_LARGE(Ssend, KIND_MESSAGE, MODE_SYNCHRONOUS, "bntdgc")                                     \
    LARGE(Issend, KIND_MESSAGE, MODE_SYNCHRONOUS, "bntdgcq")                                       \
    LARGE(Ssend_init, KIND_PERSISTENT, MODE_SYNCHRONOUS, "bntdgcq")                                \
    LARGE(Bsend, KIND_MESSAGE, MODE_BUFFERED, "bntdgc")                                            \
    LARGE(Ibsend, KIND_MESSAGE, MODE_BUFFERED, "bntdgcq")                                          \
    LARGE(Bsend_init, KIND_PERSISTENT, MODE_BUFFERED, "bntdgcq")                                   \
    LARGE(Rsend, KIND_MESSAGE, MODE_NONE, "bntdgc")                                                \
    LARGE(Irsend, KIND_MESSAGE, MODE_NONE, "bntdgcq")                                              \
    LARGE(Rsend_init, KIND_PERSISTENT, MODE_NONE, "bntdgcq")                                       \
    HOT_LARGE(Recv, KIND_MESSAGE, MODE_NONE, "BNTsGcS")                                            \
    HOT_LARGE(Irecv, KIND_MESSAGE, MODE_NONE, "BNTsGcq")                                           \
    LARGE(Recv_init, KIND_PERSISTENT, MODE_NONE, "BNTsGcq")                                        \
    HOT_LARGE(Sendrecv, KIND_MESSAGE, MODE_STANDARD, "bntdgBNTsGcS")                               \
    LARGE(Isendrecv, KIND_MESSAGE, MODE_STANDARD, "bntdgBNTsGcq")                                  \
    LARGE(Sendrecv_replace, KIND_MESSAGE, MODE_STANDARD, "bntdgsGcS")                              \
    LARGE(Isendrecv_replace, KIND_MESSAGE, MODE_STANDARD, "bntdgsGcq")                             \
    PLAIN(Mprobe, KIND_MESSAGE, MODE_NONE, "sGc_S")                                                \
    PLAIN(Improbe, KIND_MESSAGE, MODE_POLL, "sGck_S")                                              \
    PLAIN(Probe, KIND_PROBE, MODE_NONE, "sGcS")                                                    \
    PLAIN(Iprobe, KIND_PROBE, MODE_POLL, "sGckS")                                                  \
    LARGE(Mrecv, KIND_OTHER, MODE_NONE, "_____")                                                   \
    LARGE(Buffer_detach, KIND_OTHER, MODE_NONE, "__")                                              \
    PLAIN(Start, KIND_START, MODE_NONE, "Q")                                                       \
    PLAIN(Startall, KIND_START, MODE_NONE, "iQ")                                                   \
    HOT(Wait, KIND_WAIT, MODE_NONE, "QS")                                                          \
    HOT(Waitall, KIND_WAIT, MODE_NONE, "iQS")                                                      \
    PLAIN(Waitany, KIND_WAIT, MODE_ANY, "iQxS")                                                    \
    PLAIN(Waitsome, KIND_WAIT, MODE_ANY, "iQyXS")                                                  \
    PLAIN(Test, KIND_WAIT, MODE_POLL, "QkS")                                                       \
    PLAIN(Testall, KIND_WAIT, MODE_POLL, "iQkS")                                                   \
    PLAIN(Testany, KIND_WAIT, MODE_POLL, "iQxkS")                                                  \
    PLAIN(Testsome, KIND_WAIT, MODE_POLL, "iQyXS")                                                 \
    PLAIN(Cancel, KIND_CANCEL, MODE_NONE, "Q")                                                     \
    PLAIN(Request_free, KIND_REQUEST_FREE, MODE_NONE, "Q")                                         \
    PLAIN(Barrier, KIND_COLLECTIVE, MODE_BARRIER, "c")                                             \
    PLAIN(Ibarrier, KIND_COLLECTIVE, MODE_BARRIER, "cq")                                           \
    LARGE(Bcast, KIND_COLLECTIVE, MODE_BCAST, "bntrc")                                             \
    LARGE(Ibcast, KIND_COLLECTIVE, MODE_BCAST, "bntrcq")                                           \
    LARGE(Reduce, KIND_COLLECTIVE, MODE_REDUCE, "bBntorc")                                         \
    LARGE(Ireduce, KIND_COLLECTIVE, MODE_REDUCE, "bBntorcq")                                       \
    LARGE(Allreduce, KIND_COLLECTIVE, MODE_ALLREDUCE, "bBntoc")                                    \
    LARGE(Iallreduce, KIND_COLLECTIVE, MODE_ALLREDUCE, "bBntocq")                                  \
    LARGE(Scan, KIND_COLLECTIVE, MODE_SCAN, "bBntoc")                                              \
    LARGE(Iscan, KIND_COLLECTIVE, MODE_SCAN, "bBntocq")                                            \
    LARGE(Exscan, KIND_COLLECTIVE, MODE_SCAN, "bBntoc")                                            \
    LARGE(Iexscan, KIND_COLLECTIVE, MODE_SCAN, "bBntocq")                                          \
    LARGE(Reduce_scatter_block, KIND_COLLECTIVE, MODE_ALLREDUCE, "bBntoc")                         \
    LARGE(Ireduce_scatter_block, KIND_COLLECTIVE, MODE_ALLREDUCE, "bBntocq")                       \
    LARGE(Reduce_scatter, KIND_COLLECTIVE, MODE_REDUCE_SCATTER, "bBvtoc")                          \
    LARGE(Ireduce_scatter, KIND_COLLECTIVE, MODE_REDUCE_SCATTER, "bBvtocq")                        \
    LARGE(Gather, KIND_COLLECTIVE, MODE_GATHER, "bntBNTrc")                                        \
    LARGE(Igather, KIND_COLLECTIVE, MODE_GATHER, "bntBNTrcq")                                      \
    LARGE(Scatter, KIND_COLLECTIVE, MODE_SCATTER, "bntBNTrc")                                      \
    LARGE(Iscatter, KIND_COLLECTIVE, MODE_SCATTER, "bntBNTrcq")                                    \
    LARGE(Allgather, KIND_COLLECTIVE, MODE_ALLGATHER, "bntBNTc")                                   \
    LARGE(Iallgather, KIND_COLLECTIVE, MODE_ALLGATHER, "bntBNTcq")                                 \
    LARGE(Alltoall, KIND_COLLECTIVE, MODE_ALLGATHER, "bntBNTc")                                    \
    LARGE(Ialltoall, KIND_COLLECTIVE, MODE_ALLGATHER, "bntBNTcq")                                  \
    LARGE(Gatherv, KIND_COLLECTIVE, MODE_GATHERV, "bntBV_Trc")                                     \
    LARGE(Igatherv, KIND_COLLECTIVE, MODE_GATHERV, "bntBV_Trcq")                                   \
    LARGE(Scatterv, KIND_COLLECTIVE, MODE_SCATTERV, "bv_tBNTrc")                                   \
    LARGE(Iscatterv, KIND_COLLECTIVE, MODE_SCATTERV, "bv_tBNTrcq")                                 \
    LARGE(Allgatherv, KIND_COLLECTIVE, MODE_ALLGATHERV, "bntBV_Tc")                                \
    LARGE(Iallgatherv, KIND_COLLECTIVE, MODE_ALLGATHERV, "bntBV_Tcq")                              \
    LARGE(Alltoallv, KIND_COLLECTIVE, MODE_ALLTOALLV, "bv_tBV_Tc")                                 \
    LARGE(Ialltoallv, KIND_COLLECTIVE, MODE_ALLTOALLV, "bv_tBV_Tcq")                               \
    LARGE(Alltoallw, KIND_COLLECTIVE, MODE_NONE, "________c")                                      \
    LARGE(Ialltoallw, KIND_COLLECTIVE, MODE_NONE, "________cq")                                    \
    LARGE(Neighbor_allgather, KIND_COLLECTIVE, MODE_NONE, "______c")                               \
    LARGE(Ineighbor_allgather, KIND_COLLECTIVE, MODE_NONE, "______cq")                             \
    LARGE(Neighbor_allgatherv, KIND_COLLECTIVE, MODE_NONE, "_______c")                             \
    LARGE(Ineighbor_allgatherv, KIND_COLLECTIVE, MODE_NONE, "_______cq")                           \
    LARGE(Neighbor_alltoall, KIND_COLLECTIVE, MODE_NONE, "______c")                                \
    LARGE(Ineighbor_alltoall, KIND_COLLECTIVE, MODE_NONE, "______cq")                              \
    LARGE(Neighbor_alltoallv, KIND_COLLECTIVE, MODE_NONE, "________c")                             \
    LARGE(Ineighbor_alltoallv, KIND_COLLECTIVE, MODE_NONE, "________cq")                           \
    LARGE(Neighbor_alltoallw, KIND_COLLECTIVE, MODE_NONE, "________c")                             \
    LARGE(Ineighbor_alltoallw, KIND_COLLECTIVE, MODE_NONE, "________cq")                           \
    PLAIN(Comm_dup, KIND_COLLECTIVE, MODE_NEW_COMM, "cm")                                          \
    PLAIN(Comm_dup_with_info, KIND_COLLECTIVE, MODE_NEW_COMM, "c_m")                               \
    PLAIN(Comm_idup, KIND_COLLECTIVE, MODE_NEW_COMM, "cmq")                                        \
    PLAIN(Comm_idup_with_info, KIND_COLLECTIVE, MODE_NEW_COMM, "c_mq")                             \
    PLAIN(Comm_create, KIND_COLLECTIVE, MODE_NEW_COMM, "c_m")                                      \
    PLAIN(Comm_split, KIND_COLLECTIVE, MODE_NEW_COMM, "c__m")                                      \
    PLAIN(Comm_split_type, KIND_COLLECTIVE, MODE_NEW_COMM, "c___m")                                \
    PLAIN(Cart_create, KIND_COLLECTIVE, MODE_NEW_COMM, "c____m")                                   \
    PLAIN(Cart_sub, KIND_COLLECTIVE, MODE_NEW_COMM, "c_m")                                         \
    PLAIN(Graph_create, KIND_COLLECTIVE, MODE_NEW_COMM, "c____m")                                  \
    PLAIN(Dist_graph_create, KIND_COLLECTIVE, MODE_NEW_COMM, "c_______m")                          \
    PLAIN(Dist_graph_create_adjacent, KIND_COLLECTIVE, MODE_NEW_COMM, "c________m")                \
    PLAIN(Intercomm_merge, KIND_COLLECTIVE, MODE_NEW_COMM, "c_m")                                  \
    PLAIN(Intercomm_create, KIND_COLLECTIVE, MODE_NEW_GROUPS, "c___am")                            \
    PLAIN(Comm_create_group, KIND_OTHER, MODE_NEW_GROUPS, "__am")                                  \
    PLAIN(Comm_create_from_group, KIND_OTHER, MODE_NEW_GROUPS, "____m")                            \
    PLAIN(Comm_spawn, KIND_CONNECT, MODE_NONE, "")                                                 \
    PLAIN(Comm_spawn_multiple, KIND_CONNECT, MODE_NONE, "")                                        \
    PLAIN(Comm_accept, KIND_CONNECT, MODE_NONE, "")                                                \
    PLAIN(Comm_connect, KIND_CONNECT, MODE_NONE, "")                                               \
    PLAIN(Comm_join, KIND_CONNECT, MODE_NONE, "")                                                  \
    PLAIN(Comm_free, KIND_COMM_FREE, MODE_NONE, "C")                                               \
    PLAIN(Comm_disconnect, KIND_COMM_FREE, MODE_NONE, "C")                                         \
    PLAIN(Comm_set_name, KIND_COMM_NAME, MODE_NONE, "ca")                                          \
    LARGE(Type_contiguous, KIND_TYPE_NEW, MODE_NONE, "_tm")                                        \
    LARGE(Type_vector, KIND_TYPE_NEW, MODE_NONE, "___tm")                                          \
    LARGE(Type_create_hvector, KIND_TYPE_NEW, MODE_NONE, "___tm")                                  \
    LARGE(Type_indexed, KIND_TYPE_NEW, MODE_NONE, "___tm")                                         \
    LARGE(Type_create_hindexed, KIND_TYPE_NEW, MODE_NONE, "___tm")                                 \
    LARGE(Type_create_indexed_block, KIND_TYPE_NEW, MODE_NONE, "___tm")                            \
    LARGE(Type_create_hindexed_block, KIND_TYPE_NEW, MODE_NONE, "___tm")                           \
    LARGE(Type_create_subarray, KIND_TYPE_NEW, MODE_NONE, "_____tm")                               \
    LARGE(Type_create_darray, KIND_TYPE_NEW, MODE_NONE, "________tm")                              \
    LARGE(Type_create_resized, KIND_TYPE_NEW, MODE_NONE, "t__m")                                   \
    LARGE(Type_create_struct, KIND_TYPE_NEW, MODE_NONE, "nv_am")                                   \
    PLAIN(Type_dup, KIND_TYPE_NEW, MODE_NONE, "tm")                                                \
    PLAIN(Type_free, KIND_TYPE_FREE, MODE_NONE, "a")                                               \
    LARGE(Win_create, KIND_COLLECTIVE, MODE_NEW_WINDOW, "_au_cm")                                  \
    LARGE(Win_allocate, KIND_COLLECTIVE, MODE_NEW_WINDOW, "au_c_m")                                \
    LARGE(Win_allocate_shared, KIND_COLLECTIVE, MODE_NEW_WINDOW, "___c_m")                         \
    PLAIN(Win_create_dynamic, KIND_COLLECTIVE, MODE_NEW_WINDOW, "_cm")                             \
    PLAIN(Win_fence, KIND_COLLECTIVE, MODE_NONE, "_c")                                             \
    PLAIN(Win_free, KIND_COLLECTIVE, MODE_NONE, "C")                                               \
    PLAIN(Win_post, KIND_POST, MODE_NONE, "a_c")                                                   \
    PLAIN(Win_start, KIND_ACCESS_START, MODE_NONE, "a_c")                                          \
    PLAIN(Win_complete, KIND_COMPLETE, MODE_NONE, "c")                                             \
    PLAIN(Win_wait, KIND_EXPOSURE_END, MODE_NONE, "c")                                             \
    PLAIN(Win_test, KIND_EXPOSURE_END, MODE_POLL, "ck")                                            \
    PLAIN(Win_lock, KIND_LOCK, MODE_NONE, "ad_c")                                                  \
    PLAIN(Win_lock_all, KIND_LOCK, MODE_NONE, "_c")                                                \
    PLAIN(Win_unlock, KIND_UNLOCK, MODE_NONE, "dc")                                                \
    PLAIN(Win_unlock_all, KIND_UNLOCK, MODE_NONE, "c")                                             \
    PLAIN(Win_flush, KIND_FLUSH, MODE_NONE, "dc")                                                  \
    PLAIN(Win_flush_all, KIND_FLUSH, MODE_NONE, "c")                                               \
    PLAIN(Win_flush_local, KIND_FLUSH, MODE_NONE, "dc")                                            \
    PLAIN(Win_flush_local_all, KIND_FLUSH, MODE_NONE, "c")                                         \
    LARGE(Put, KIND_ACCESS, MODE_NONE, "bntdaNTc")                                                 \
    LARGE(Rput, KIND_ACCESS, MODE_NONE, "bntdaNTc_")                                               \
    LARGE(Get, KIND_ACCESS, MODE_GET, "bntdaNTc")                                                  \
    LARGE(Rget, KIND_ACCESS, MODE_GET, "bntdaNTc_")                                                \
    LARGE(Accumulate, KIND_ACCESS, MODE_NONE, "bntdaNT_c")                                         \
    LARGE(Raccumulate, KIND_ACCESS, MODE_NONE, "bntdaNT_c_")                                       \
    LARGE(Get_accumulate, KIND_ACCESS, MODE_GET, "___bntdaNT_c")                                   \
    LARGE(Rget_accumulate, KIND_ACCESS, MODE_GET, "___bntdaNT_c_")                                 \
    PLAIN(Fetch_and_op, KIND_ACCESS, MODE_NONE, "___d__c")                                         \
    PLAIN(Compare_and_swap, KIND_ACCESS, MODE_NONE, "____d_c")                                     \
    PLAIN(File_open, KIND_COLLECTIVE, MODE_NEW_FILE, "c___m")                                      \
    PLAIN(File_close, KIND_COLLECTIVE, MODE_NONE, "F")                                             \
    PLAIN(File_set_size, KIND_COLLECTIVE, MODE_NONE, "f")                                          \
    PLAIN(File_preallocate, KIND_COLLECTIVE, MODE_NONE, "f")                                       \
    PLAIN(File_set_info, KIND_COLLECTIVE, MODE_NONE, "f")                                          \
    PLAIN(File_set_view, KIND_COLLECTIVE, MODE_NONE, "f")                                          \
    PLAIN(File_set_atomicity, KIND_COLLECTIVE, MODE_NONE, "f")                                     \
    PLAIN(File_sync, KIND_COLLECTIVE, MODE_NONE, "f")                                              \
    PLAIN(File_seek_shared, KIND_COLLECTIVE, MODE_NONE, "f")                                       \
    LARGE(File_read_all, KIND_COLLECTIVE, MODE_NONE, "f")                                          \
    LARGE(File_read_at_all, KIND_COLLECTIVE, MODE_NONE, "f")                                       \
    LARGE(File_read_ordered, KIND_COLLECTIVE, MODE_NONE, "f")                                      \
    LARGE(File_read_all_begin, KIND_COLLECTIVE, MODE_NONE, "f")                                    \
    LARGE(File_read_at_all_begin, KIND_COLLECTIVE, MODE_NONE, "f")                                 \
    LARGE(File_read_ordered_begin, KIND_COLLECTIVE, MODE_NONE, "f")                                \
    LARGE(File_read, KIND_OTHER, MODE_NONE, "f")                                                   \
    LARGE(File_read_at, KIND_OTHER, MODE_NONE, "f")                                                \
    LARGE(File_read_shared, KIND_OTHER, MODE_NONE, "f")                                            \
    LARGE(File_write_all, KIND_COLLECTIVE, MODE_NONE, "f")                                         \
    LARGE(File_write_at_all, KIND_COLLECTIVE, MODE_NONE, "f")                                      \
    LARGE(File_write_ordered, KIND_COLLECTIVE, MODE_NONE, "f")                                     \
    LARGE(File_write_all_begin, KIND_COLLECTIVE, MODE_NONE, "f")                                   \
    LARGE(File_write_at_all_begin, KIND_COLLECTIVE, MODE_NONE, "f")                                \
    LARGE(File_write_ordered_begin, KIND_COLLECTIVE, MODE_NONE, "f")                               \
    LARGE(File_write, KIND_OTHER, MODE_NONE, "f")                                                  \
    LARGE(File_write_at, KIND_OTHER, MODE_NONE, "f")                                               \
    LARGE(File_write_shared, KIND_OTHER, MODE_NONE, "f")

#define RECORD_EACH_FUNCTION(ROW) RECORD_FUNCTIONS(ROW, ROW, ROW, ROW)

#define RECORD_FUNCTION_ID(name, kind, mode, roles) FUNCTION_##name,
typedef enum { RECORD_EACH_FUNCTION(RECORD_FUNCTION_ID) FUNCTION_COUNT } RecordFunction;

typedef struct {
    const char *name;
    RecordKind kind;
    RecordMode mode;
    const char *roles;
} RecordFunctionInfo;

static inline const RecordFunctionInfo *record_function(unsigned function)
{
#define RECORD_FUNCTION_INFO(name, kind, mode, roles) {"MPI_" #name, kind, mode, roles},
    static const RecordFunctionInfo all[] = {RECORD_EACH_FUNCTION(RECORD_FUNCTION_INFO)};
    return &all[function];
}

/* Types of one class and size are taken to agree. */
typedef enum {
    CLASS_ANY,
    CLASS_CHARACTER,
    CLASS_SIGNED,
    CLASS_UNSIGNED,
    CLASS_REAL,
    CLASS_COMPLEX,
    CLASS_LOGICAL,
} RecordClass;

/* The name, Open MPI's symbol, MPICH's handle and the class. */
#define RECORD_BASICS(ROW)                                                                         \
    ROW(CHAR, "ompi_mpi_char", 0x4c000101, CLASS_CHARACTER)                                        \
    ROW(SIGNED_CHAR, "ompi_mpi_signed_char", 0x4c000118, CLASS_SIGNED)                             \
    ROW(UNSIGNED_CHAR, "ompi_mpi_unsigned_char", 0x4c000102, CLASS_UNSIGNED)                       \
    ROW(BYTE, "ompi_mpi_byte", 0x4c00010d, CLASS_ANY)                                              \
    ROW(PACKED, "ompi_mpi_packed", 0x4c00010f, CLASS_ANY)                                          \
    ROW(WCHAR, "ompi_mpi_wchar", 0x4c00040e, CLASS_CHARACTER)                                      \
    ROW(SHORT, "ompi_mpi_short", 0x4c000203, CLASS_SIGNED)                                         \
    ROW(UNSIGNED_SHORT, "ompi_mpi_unsigned_short", 0x4c000204, CLASS_UNSIGNED)                     \
    ROW(INT, "ompi_mpi_int", 0x4c000405, CLASS_SIGNED)                                             \
    ROW(UNSIGNED, "ompi_mpi_unsigned", 0x4c000406, CLASS_UNSIGNED)                                 \
    ROW(LONG, "ompi_mpi_long", 0x4c000807, CLASS_SIGNED)                                           \
    ROW(UNSIGNED_LONG, "ompi_mpi_unsigned_long", 0x4c000808, CLASS_UNSIGNED)                       \
    ROW(LONG_LONG, "ompi_mpi_long_long_int", 0x4c000809, CLASS_SIGNED)                             \
    ROW(UNSIGNED_LONG_LONG, "ompi_mpi_unsigned_long_long", 0x4c000819, CLASS_UNSIGNED)             \
    ROW(FLOAT, "ompi_mpi_float", 0x4c00040a, CLASS_REAL)                                           \
    ROW(DOUBLE, "ompi_mpi_double", 0x4c00080b, CLASS_REAL)                                         \
    ROW(LONG_DOUBLE, "ompi_mpi_long_double", 0x4c00100c, CLASS_REAL)                               \
    ROW(INT8_T, "ompi_mpi_int8_t", 0x4c000137, CLASS_SIGNED)                                       \
    ROW(INT16_T, "ompi_mpi_int16_t", 0x4c000238, CLASS_SIGNED)                                     \
    ROW(INT32_T, "ompi_mpi_int32_t", 0x4c000439, CLASS_SIGNED)                                     \
    ROW(INT64_T, "ompi_mpi_int64_t", 0x4c00083a, CLASS_SIGNED)                                     \
    ROW(UINT8_T, "ompi_mpi_uint8_t", 0x4c00013b, CLASS_UNSIGNED)                                   \
    ROW(UINT16_T, "ompi_mpi_uint16_t", 0x4c00023c, CLASS_UNSIGNED)                                 \
    ROW(UINT32_T, "ompi_mpi_uint32_t", 0x4c00043d, CLASS_UNSIGNED)                                 \
    ROW(UINT64_T, "ompi_mpi_uint64_t", 0x4c00083e, CLASS_UNSIGNED)                                 \
    ROW(AINT, "ompi_mpi_aint", 0x4c000843, CLASS_SIGNED)                                           \
    ROW(OFFSET, "ompi_mpi_offset", 0x4c000844, CLASS_SIGNED)                                       \
    ROW(COUNT, "ompi_mpi_count", 0x4c000845, CLASS_SIGNED)                                         \
    ROW(C_BOOL, "ompi_mpi_c_bool", 0x4c00013f, CLASS_LOGICAL)                                      \
    ROW(CXX_BOOL, "ompi_mpi_cxx_bool", 0x4c000133, CLASS_LOGICAL)                                  \
    ROW(C_FLOAT_COMPLEX, "ompi_mpi_c_float_complex", 0x4c000840, CLASS_COMPLEX)                    \
    ROW(C_DOUBLE_COMPLEX, "ompi_mpi_c_double_complex", 0x4c001041, CLASS_COMPLEX)                  \
    ROW(CXX_FLOAT_COMPLEX, "ompi_mpi_cxx_cplex", 0x4c000834, CLASS_COMPLEX)                        \
    ROW(CXX_DOUBLE_COMPLEX, "ompi_mpi_cxx_dblcplex", 0x4c001035, CLASS_COMPLEX)                    \
    ROW(CHARACTER, "ompi_mpi_character", 0x4c00011a, CLASS_CHARACTER)                              \
    ROW(INTEGER, "ompi_mpi_integer", 0x4c00041b, CLASS_SIGNED)                                     \
    ROW(INTEGER4, "ompi_mpi_integer4", 0x4c000430, CLASS_SIGNED)                                   \
    ROW(INTEGER8, "ompi_mpi_integer8", 0x4c000831, CLASS_SIGNED)                                   \
    ROW(REAL, "ompi_mpi_real", 0x4c00041c, CLASS_REAL)                                             \
    ROW(REAL4, "ompi_mpi_real4", 0x4c000427, CLASS_REAL)                                           \
    ROW(REAL8, "ompi_mpi_real8", 0x4c000829, CLASS_REAL)                                           \
    ROW(DOUBLE_PRECISION, "ompi_mpi_dblprec", 0x4c00081f, CLASS_REAL)                              \
    ROW(COMPLEX, "ompi_mpi_cplex", 0x4c00081e, CLASS_COMPLEX)                                      \
    ROW(DOUBLE_COMPLEX, "ompi_mpi_dblcplex", 0x4c001022, CLASS_COMPLEX)                            \
    ROW(LOGICAL, "ompi_mpi_logical", 0x4c00041d, CLASS_LOGICAL)

#define RECORD_BASIC_ID(name, symbol, handle, type_class) BASIC_##name,
typedef enum { BASIC_UNKNOWN, RECORD_BASICS(RECORD_BASIC_ID) BASIC_END } RecordBasic;

/* The name and Open MPI's symbol, in the order of MPICH's handles. */
#define RECORD_OPS(ROW)                                                                            \
    ROW(MAX, "ompi_mpi_op_max")                                                                    \
    ROW(MIN, "ompi_mpi_op_min")                                                                    \
    ROW(SUM, "ompi_mpi_op_sum")                                                                    \
    ROW(PROD, "ompi_mpi_op_prod")                                                                  \
    ROW(LAND, "ompi_mpi_op_land")                                                                  \
    ROW(BAND, "ompi_mpi_op_band")                                                                  \
    ROW(LOR, "ompi_mpi_op_lor")                                                                    \
    ROW(BOR, "ompi_mpi_op_bor")                                                                    \
    ROW(LXOR, "ompi_mpi_op_lxor")                                                                  \
    ROW(BXOR, "ompi_mpi_op_bxor")                                                                  \
    ROW(MINLOC, "ompi_mpi_op_minloc")                                                              \
    ROW(MAXLOC, "ompi_mpi_op_maxloc")

#define RECORD_OP_ID(name, symbol) OP_##name,
typedef enum { OP_NONE, RECORD_OPS(RECORD_OP_ID) OP_USER } RecordOp;
