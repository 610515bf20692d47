// The exact value lies within radius * 2^scale of (hi + lo) * 2^scale, as in enclosure.py.
struct Exact { double hi, lo, radius; int scale; };
