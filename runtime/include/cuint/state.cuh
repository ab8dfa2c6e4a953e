// Device code that moves a thread's variables into its frame and back. The
// layout is part of the checkpoint format, and FrameLayout.cpp
// works it out too.
#ifndef CUINT_STATE_CUH
#define CUINT_STATE_CUH

#include "suspend.cuh"

namespace cuint {

/// No other cast takes __restrict__ away.
template <typename Any> CUINT_HELPER char *bytesOf(Any &Object) {
  return (char *)__builtin_addressof(Object);
}

template <typename Any> struct Plain {
  typedef Any Type;
};
template <typename Any> struct Plain<const Any> : Plain<Any> {};
template <typename Any> struct Plain<volatile Any> : Plain<Any> {};
template <typename Any> struct Plain<const volatile Any> : Plain<Any> {};
template <typename Any> struct Plain<Any &> : Plain<Any> {};
template <typename Any> struct Plain<Any &&> : Plain<Any> {};

template <typename Any> struct Boxed {
  typename Plain<Any>::Type Value;
};

/// Has the bytes of a type, and none of its code. It has its fields if it can:
/// nvcc keeps a variable in the pieces that it is copied in, even within the
/// loop.
template <typename Any,
          bool = alignof(Any) <= FrameAlignment &&
                 __is_trivially_assignable(Boxed<Any> &, const Boxed<Any> &)>
struct BytesOf : Boxed<Any> {};
template <typename Any> struct BytesOf<Any, false> {
  typedef typename UnsignedOf<alignof(Any) < 8 ? alignof(Any) : 8>::Type Piece;
  Piece Pieces[sizeof(Any) / sizeof(Piece)];
};

/// Stands, in a list of variables, for a pointer that one of them holds.
struct PointerIn {
  template <typename Any>
  CUINT_INLINE PointerIn(Any &Holder, unsigned Offset)
      : Place(bytesOf(Holder) + Offset) {}
  char *Place;
};

/// The same for what a reference is bound to. Its declaration restores it.
struct AddressOf {
  template <typename Any>
  CUINT_INLINE explicit AddressOf(Any &Object) : Value(bytesOf(Object)) {}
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

template <typename... Any> CUINT_HELPER bool isAny(Any &&...) {
  return sizeof...(Any) != 0;
}

enum Direction { Save, Restore, PassOver };

/// A place in a thread's frame. All its offsets are folded into constants.
template <bool HasShared, unsigned Count> struct Cursor {
  char *Frame;
  unsigned NextPointer;
  unsigned NextByte;
  Targets<Count> Known;

  CUINT_INLINE Cursor among() const { return *this; }
  template <typename Any, typename... Rest>
  CUINT_INLINE Cursor<HasShared, Count + 1 + sizeof...(Rest)>
  among(Any &First, Rest &...Others) const {
    return Cursor<HasShared, Count + 1>{
        Frame, NextPointer, NextByte, {bytesOf(First), sizeof(Any), Known}}
        .among(Others...);
  }

  template <Direction> CUINT_INLINE Cursor copy() const { return *this; }
  template <Direction Way, typename Any, typename... Rest>
  CUINT_INLINE Cursor copy(Any &&First, Rest &&...Others) const {
    Cursor Next = *this;
    Next.copyOne(Way, static_cast<Any &&>(First));
    return Next.template copy<Way>(static_cast<Rest &&>(Others)...);
  }

  CUINT_INLINE char *pointer(unsigned Number) const {
    const unsigned long long Word = word(Number);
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

  template <typename Any>
  CUINT_INLINE void copyOne(Direction Way, Any &Variable) {
    typedef BytesOf<Any> Raw;
    const unsigned Step =
        alignof(Any) < FrameAlignment ? alignof(Any) : FrameAlignment;
    NextByte = (NextByte + Step - 1) / Step * Step;
    Raw &Kept = *reinterpret_cast<Raw *>(Frame + NextByte);
    Raw &Live = *reinterpret_cast<Raw *>(bytesOf(Variable));
    // Only a build with other flags than the rewriter was given can do this.
    if (Way == Save && NextByte + sizeof(Any) > control().FrameBytes)
      __trap();
    if (Way == Save)
      Kept = Live;
    if (Way == Restore)
      Live = Kept;
    NextByte += sizeof(Any);
  }
  CUINT_INLINE void copyOne(Direction Way, PointerIn &&Held) {
    char *&Live = *reinterpret_cast<char **>(Held.Place);
    if (Way == Save)
      word(NextPointer) = encode(Live);
    if (Way == Restore)
      Live = pointer(NextPointer);
    ++NextPointer;
  }
  CUINT_INLINE void copyOne(Direction Way, AddressOf &&Bound) {
    if (Way == Save)
      word(NextPointer) = encode(Bound.Value);
    ++NextPointer;
  }
};

/// The frames of one kernel.
template <bool HasShared, unsigned PointerWords> struct Frames {
  static CUINT_INLINE Cursor<HasShared, 0> in(char *Slot) {
    return {frameIn(Slot), 0, (1 + PointerWords) * FrameWord, {}};
  }
  static CUINT_INLINE Cursor<HasShared, 0> saved() {
    return in(slotOfBlock<false>());
  }
  static CUINT_INLINE Cursor<HasShared, 0> begin(char *Slot,
                                                 unsigned Position) {
    const Cursor<HasShared, 0> Start = in(Slot);
    *reinterpret_cast<unsigned *>(Start.Frame) = Position;
    return Start;
  }
  static CUINT_INLINE void finishBlock() {
    if (HasShared)
      saveShared();
  }
};

/// A value for a variable that will be restored, made with no constructor.
template <typename Any> CUINT_HELPER Any blank() {
  alignas(Any) BytesOf<Any, false> Zeros = {};
  return reinterpret_cast<Any &&>(Zeros);
}

/// These take their types from the other arm of a conditional.
struct AnyBlank {
  template <typename Any> CUINT_INLINE operator Any() const {
    return blank<Any>();
  }
};
struct AnyPointer {
  char *Value;
  template <typename Any> CUINT_INLINE operator Any *() const {
    return reinterpret_cast<Any *>(Value);
  }
};
template <typename Any> CUINT_HELPER Any copyOf(Any Value) { return Value; }
template <typename Any> CUINT_HELPER Any *pointerTo(Any &Object) {
  return reinterpret_cast<Any *>(bytesOf(Object));
}

} // namespace cuint

#endif // CUINT_STATE_CUH
