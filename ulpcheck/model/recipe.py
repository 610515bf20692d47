"""The few numbers from which a row is made again, as a witness and as text."""

from dataclasses import dataclass

from ulpcheck.errors import UsageError, suggest
from ulpcheck.model.rows import MAX_COLS
from ulpcheck.model.tally import Witness

GIVEN = "given"  # A row of the user's. Its `detail` numbers the file, and its `seed` the row.

# auditor/rows/patterns.py makes them. A row's seed depends on its pattern's place here.
PATTERN_NAMES = (
    GIVEN,
    "ordinary",
    "positive",
    "offset-above",
    "offset-below",
    "outlier-first",
    "outlier-last",
    "outlier-anywhere",
    "outlier-inf",
    "constant",
    "zero",
    "ascending",
    "cancelling",
    "masked-first",
    "masked-last",
    "masked-scattered",
    "masked-all",
    "nan",
    "outlier-at",
    "offset-but-one",
)

_LARGEST_SIZE = 1100
MOST_SEEDS = 1 << 48


@dataclass(frozen=True)
class Recipe:
    """One row, with the values of every argument in it."""

    pattern: str
    cols: int
    size: int = 0  # The entries are about 2^size.
    detail: int = 0  # Its meaning is the pattern's: a count, a position, or log2 of a ratio.
    seed: int = 0

    def __str__(self) -> str:
        return f"{self.pattern}:{self.cols}:{self.size}:{self.detail}:{self.seed}"

    def words(self) -> tuple[int, ...]:
        """The first words of a witness."""
        number = PATTERN_NAMES.index(self.pattern)
        return number, self.cols, self.size + _LARGEST_SIZE, self.detail, self.seed


def parse_recipe(text: str) -> Recipe:
    """Read PATTERN:COLS[:SIZE[:DETAIL[:SEED]]]."""
    # A name copied from a Markdown report has word joiners, which keep :8: from becoming an emoji.
    pattern, *numbers = text.replace("\N{WORD JOINER}", "").strip().lower().split(":")
    if pattern not in PATTERN_NAMES:
        raise UsageError(
            f'There is no row pattern "{pattern}". {suggest(pattern, PATTERN_NAMES[1:])}'
        )
    try:
        recipe = Recipe(pattern, *map(int, numbers))
    except (TypeError, ValueError):
        raise UsageError(
            f'"{text}" does not name a row. Write PATTERN:COLS:SIZE:DETAIL:SEED, such as '
            "masked-first:1024:0:16:0."
        ) from None
    if not 1 <= recipe.cols <= MAX_COLS:
        raise UsageError(f"A row has 1 to {MAX_COLS:,} entries, not {recipe.cols:,}.")
    in_range = 0 <= recipe.detail <= MAX_COLS and 0 <= recipe.seed < MOST_SEEDS
    if not in_range or abs(recipe.size) > _LARGEST_SIZE:
        raise UsageError(f'The size, the detail or the seed of the row "{text}" is out of range.')
    return recipe


@dataclass(frozen=True)
class RowWitness:
    """What the words of a row kernel's witness mean."""

    recipe: Recipe
    column: int  # Of the result that shows the figure.
    has_nan: bool  # Some result of the row was NaN, so a NaN in the row was not lost.
    got: int

    @staticmethod
    def of(witness: Witness) -> "RowWitness":
        number, cols, size, detail, seed, column, has_nan = witness.input
        recipe = Recipe(PATTERN_NAMES[number], cols, size - _LARGEST_SIZE, detail, seed)
        return RowWitness(recipe, column, bool(has_nan), witness.got)

    @property
    def witness(self) -> Witness:
        return Witness((*self.recipe.words(), self.column, int(self.has_nan)), self.got)
