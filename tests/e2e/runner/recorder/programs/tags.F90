! Two sends from one frame, of which the second has the wrong tag.
program tags
  use MODULE
  implicit none
  integer :: rank, error, value = 0
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) then
    call MPI_Ssend(value, 1, MPI_INTEGER, 1, 40, MPI_COMM_WORLD, error)
    call MPI_Ssend(value, 1, MPI_INTEGER, 1, 41, MPI_COMM_WORLD, error) ! sender
  else
    call MPI_Recv(value, 1, MPI_INTEGER, 0, 40, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call MPI_Recv(value, 1, MPI_INTEGER, 0, 42, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! receiver
  end if
  call MPI_Finalize(error)
end program
