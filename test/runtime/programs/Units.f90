! Fortran's ways to write a file, for Files.cu.

subroutine put(letters, length, how, number) bind(c)
  use iso_c_binding
  integer(c_int), value :: length, how, number
  character(kind=c_char) :: letters(length)
  character(len=length) :: path
  integer :: unit, status
  path = transfer(letters, path)
  if (how == 0) open(newunit=unit, file=path, position='append', iostat=status)
  if (how == 1) open(newunit=unit, file=path, status='replace', iostat=status)
  if (how == 2) open(newunit=unit, file=path, form='unformatted', iostat=status)
  if (status /= 0) return
  if (how == 2) write(unit) number
  if (how /= 2) write(unit, *) number
  close(unit)
end subroutine

! The unit stays open, and is never flushed.
subroutine put_line(number) bind(c)
  use iso_c_binding
  integer(c_int), value :: number
  if (number < 0) open(20, file='unit', status='replace')
  write(20, *) number
end subroutine
