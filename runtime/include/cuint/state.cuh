// Device code that moves a thread's variables into its frame and back. The
// layout is part of the checkpoint format, and FrameLayout.cpp
// works it out too.
#ifndef CUINT_STATE_CUH
#define CUINT_STATE_CUH

#include "suspend.cuh"

namespace cuint {

/// No other cast takes __restrict__ away.
template <typename T> CUINT_HELPER char *bytesOf(T &Object) {
  return (char *)__builtin_addressof(Object);
}

template <typename T> struct Plain {
  typedef T Type;
};
template <typename T> struct Plain<const T> : Plain<T> {};
template <typename T> struct Plain<volatile T> : Plain<T> {};
template <typename T> struct Plain<const volatile T> : Plain<T> {};
template <typename T> struct Plain<T &> : Plain<T> {};
template <typename T> struct Plain<T &&> : Plain<T> {};

template <typename T> struct Boxed {
  typename Plain<T>::Type Value;
};

/// Has the bytes of a type, and none of its code. It has its fields if it can:
/// nvcc keeps a variable in the pieces that it is copied in, even within the
/// loop.
template <typename T,
          bool = alignof(T) <= FrameAlignment &&
                 __is_trivially_assignable(Boxed<T> &, const Boxed<T> &)>
struct BytesOf : Boxed<T> {};
template <typename T> struct BytesOf<T, false> {
  typedef typename UnsignedOf<alignof(T) < 8 ? alignof(T) : 8>::Type Piece;
  Piece Pieces[sizeof(T) / sizeof(Piece)];
};

/// Stands, in a list of variables, for a pointer that one of them is or
/// holds. HasCopy: the holder's bytes were the last in the list.
struct PointerIn {
  template <typename T>
  CUINT_INLINE PointerIn(T &Holder, unsigned Offset, bool HasCopy)
      : Place(bytesOf(Holder) + Offset),
        CopyFromEnd(HasCopy ? sizeof(T) - Offset : 0) {}
  char *Place;
  unsigned CopyFromEnd;
};

/// The same for what a reference is bound to. Its declaration restores it.
struct AddressOf {
  template <typename T>
  CUINT_INLINE explicit AddressOf(T &Object) : Value(bytesOf(Object)) {}
  char *Value;
};

/// A pointer as it is saved for one variable, and how far outside that it lies.
struct Match {
  unsigned long long Word;
  unsigned long long Distance;
};

/// The variables that a saved pointer may point into, of which this is one.
template <unsigned Count> struct Targets {
  char *Start;
  unsigned long long Length;
  Targets<Count - 1> Earlier;

  /// One past the end has a distance of 1, and no other pointer has.
  CUINT_INLINE Match nearest(unsigned long long Address) const {
    const unsigned long long First =
        reinterpret_cast<unsigned long long>(Start);
    const unsigned long long Offset = Address - First;
    const Match Own = {(0ULL + InLocalVariable + Count) << PointerTagShift |
                           static_cast<unsigned>(Offset),
                       Offset < Length   ? 0
                       : Address < First ? 1 - Offset
                                         : 1 + Offset - Length};
    const Match Other = Earlier.nearest(Address);
    return Own.Distance <= Other.Distance ? Own : Other;
  }
  CUINT_INLINE char *decode(unsigned long long Word) const {
    return Word >> PointerTagShift == InLocalVariable + Count
               ? Start + static_cast<int>(Word)
               : Earlier.decode(Word);
  }
};
template <> struct Targets<0> {
  CUINT_INLINE Match nearest(unsigned long long) const { return {0, ~0ULL}; }
  CUINT_INLINE char *decode(unsigned long long Word) const {
    return reinterpret_cast<char *>(Word);
  }
};

template <typename... T> CUINT_HELPER bool isAny(T &&...) {
  return sizeof...(T) != 0;
}

enum Direction { Save, Restore, PassOver };

/// What a function's frame must allow for.
enum FrameTrait { WithShared = 1, WithCalls = 2 };

/// A place in a thread's frame. All its offsets are folded into constants.
template <unsigned Traits, unsigned Count> struct Cursor {
  enum : bool { HasShared = (Traits & WithShared) != 0 };

  char *Frame;
  unsigned NextPointer;
  unsigned NextByte;
  Targets<Count> Known;

  CUINT_INLINE Cursor among() const { return *this; }
  template <typename T, typename... Rest>
  CUINT_INLINE Cursor<Traits, Count + 1 + sizeof...(Rest)>
  among(T &First, Rest &...Others) const {
    return Cursor<Traits, Count + 1>{
        Frame, NextPointer, NextByte, {bytesOf(First), sizeof(T), Known}}
        .among(Others...);
  }

  template <Direction> CUINT_INLINE Cursor copy() const { return *this; }
  template <Direction Way, typename T, typename... Rest>
  CUINT_INLINE Cursor copy(T &&First, Rest &&...Others) const {
    Cursor Next = *this;
    Next.copyOne(Way, static_cast<T &&>(First));
    return Next.template copy<Way>(static_cast<Rest &&>(Others)...);
  }

  CUINT_INLINE char *pointer(unsigned Ahead) const {
    const unsigned long long Word = word(NextPointer + Ahead);
    if ((Traits & WithCalls) != 0 && Word >> PointerTagShift == InOtherFunction)
      return reinterpret_cast<char *>(Word << 16 >> 16);
    return HasShared && Word >> PointerTagShift == InSharedMemory
               ? sharedMemory() + static_cast<int>(Word - PointerBias)
               : Known.decode(Word);
  }

private:
  CUINT_INLINE unsigned long long &word(unsigned Number) const {
    return reinterpret_cast<unsigned long long *>(Frame)[1 + Number];
  }

  CUINT_INLINE unsigned long long encode(const char *Pointer) const {
    const unsigned long long Address =
        reinterpret_cast<unsigned long long>(Pointer);
    // Code that counts from 1 keeps a pointer just before its array.
    const Match Local = Known.nearest(Address);
    // Where other functions have variables too, a stray one could be theirs.
    if ((Traits & WithCalls) != 0 && Local.Distance != 0 &&
        liesInLocalWindow(Address))
      return (0ULL + InOtherFunction) << PointerTagShift | Address;
    if (Count != 0 && (Local.Distance <= 1 || liesInLocalWindow(Address)))
      return Local.Word;
    if (!HasShared)
      return Address;
    const unsigned long long Offset =
        Address + PointerBias -
        reinterpret_cast<unsigned long long>(sharedMemory());
    return liesInSharedWindow(Address)
               ? (0ULL + InSharedMemory) << PointerTagShift | Offset
               : Address;
  }

  template <typename T> CUINT_INLINE void copyOne(Direction Way, T &Variable) {
    typedef BytesOf<T> Raw;
    const unsigned Step =
        alignof(T) < FrameAlignment ? alignof(T) : FrameAlignment;
    NextByte = (NextByte + Step - 1) / Step * Step;
    Raw &Kept = *reinterpret_cast<Raw *>(Frame + NextByte);
    Raw &Live = *reinterpret_cast<Raw *>(bytesOf(Variable));
    // Only a build with other flags than the rewriter was given can do this.
    if (Way == Save && NextByte + sizeof(T) > control().FrameBytes)
      __trap();
    if (Way == Save)
      Kept = Live;
    if (Way == Restore)
      Live = Kept;
    NextByte += sizeof(T);
  }
  CUINT_INLINE void copyOne(Direction Way, PointerIn &&Held) {
    char *&Live = *reinterpret_cast<char **>(Held.Place);
    if (Way == Save)
      word(NextPointer) = encode(Live);
    // The runtime would take that copy for an address kept as a number.
    if (Way == Save && Held.CopyFromEnd != 0)
      for (unsigned At = 0; At < FrameWord; ++At)
        Frame[NextByte - Held.CopyFromEnd + At] = 0;
    if (Way == Restore)
      Live = pointer(0);
    ++NextPointer;
  }
  CUINT_INLINE void copyOne(Direction Way, AddressOf &&Bound) {
    if (Way == Save)
      word(NextPointer) = encode(Bound.Value);
    ++NextPointer;
  }
};

/// The frames of one kernel, or one function's part of them.
///
/// If a kernel stops in the functions that it calls, each has pointers and
/// bytes of its own. A called function keeps its position, with its Number in
/// the top half, in the word at the offset Mark. Functions that never run at
/// the same time share all three.
template <bool HasShared, unsigned PointerWords, unsigned FirstByte = 0,
          unsigned FirstPointer = 0, unsigned Mark = 0, unsigned Number = 0>
struct Frames {
  typedef Cursor<
      (HasShared ? WithShared : 0) | (FirstByte != 0 ? WithCalls : 0), 0>
      Start;

  static CUINT_INLINE Start in(char *Slot) {
    return {frameIn(Slot),
            FirstPointer,
            FirstByte != 0 ? FirstByte : (1 + PointerWords) * FrameWord,
            {}};
  }
  static CUINT_INLINE Start saved() { return in(slotOfBlock<false>()); }
  /// In a called function of an armed kernel, returns the position that the
  /// thread is heading for, or 0.
  static CUINT_INLINE unsigned position() {
    char *const Slot = findSlot<false>(control().Resumed);
    const unsigned Word =
        Slot ? *reinterpret_cast<unsigned *>(frameIn(Slot) + Mark) : 0;
    return Word >> 16 == Number ? Word & 0xffff : 0;
  }
  /// The first word tells the callers that the thread has stopped.
  static CUINT_INLINE Start begin(char *Slot, unsigned Position) {
    const Start First = in(Slot);
    *reinterpret_cast<unsigned *>(First.Frame) = Position;
    if (Mark != 0)
      *reinterpret_cast<unsigned *>(First.Frame + Mark) =
          Number << 16 | Position;
    return First;
  }
  static CUINT_INLINE void finishBlock() {
    if (HasShared)
      saveShared();
  }
};

/// A value for a variable that will be restored, made with no constructor.
template <typename T> CUINT_HELPER T blank() {
  alignas(T) BytesOf<T, false> Zeros = {};
  return reinterpret_cast<T &&>(Zeros);
}

/// These take their types from the other arm of a conditional.
struct AnyBlank {
  template <typename T> CUINT_INLINE operator T() const { return blank<T>(); }
};
struct AnyPointer {
  char *Value;
  template <typename T> CUINT_INLINE operator T *() const {
    return reinterpret_cast<T *>(Value);
  }
};
template <typename T> CUINT_HELPER T copyOf(T Value) { return Value; }
template <typename T> CUINT_HELPER T *pointerTo(T &Object) {
  return reinterpret_cast<T *>(bytesOf(Object));
}

} // namespace cuint

#endif // CUINT_STATE_CUH
