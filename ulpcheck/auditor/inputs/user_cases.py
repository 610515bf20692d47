"""The user's own hard cases."""

from collections.abc import Iterator

from ulpcheck.auditor.inputs.sets import Points, points_in_domain
from ulpcheck.model.kernel import Kernel


def own_inputs(kernel: Kernel) -> Iterator[Points]:
    """The inputs in the files of `kernel.coverage.inputs` that are in its range, in chunks."""
    for path in kernel.coverage.inputs:
        from ulpcheck.frontends.recorded.files import open_rows
        from ulpcheck.frontends.recorded.reading import Reading

        reading = Reading(path, kernel.arguments)
        read = kept = 0
        with open_rows(reading) as file:
            for rows in file.rows:
                points = points_in_domain(kernel, [rows[name] for name in kernel.arguments])
                read, kept = read + len(rows["x"]), kept + points.count
                yield points
        if not kept:
            lack = (
                f"none of its {read:,} inputs is in the range of" if read else "it has no row for"
            )
            raise reading.error(
                f'{lack} kernel "{kernel.name}" in {kernel.x_dtype.name}, so it would check '
                "nothing. Leave it out, or give inputs that fit."
            )
