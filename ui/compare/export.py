"""Export of a comparison as events, CSV tables and arrays."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from footfall.drivers.frames import Array
from footfall.processing.measures import MEASURES
from footfall.processing.measures.mean_foot import PITCH_MM
from footfall.processing.measures.stance import Stance
from footfall.processing.statistics.comparison import PressureComparison
from footfall.processing.statistics.study import Study
from footfall.ui.compare.design import CONDITION_LABELS
from footfall.ui.csv_writer import write_csv

ClusterRow = dict[str, Any]


def build_cluster_rows(comparison: PressureComparison) -> list[ClusterRow]:
    """Return one row per cluster. `difference` is in `unit`; `difference_kpa` repeats it if that is kPa."""
    return [
        {
            "cluster": number,
            "side": cluster.side,
            "region": cluster.region,
            "along": round(cluster.along, 3),
            "area_cm2": round(cluster.area_cm2, 2),
            "difference_kpa": round(cluster.difference, 1) if comparison.unit == "kPa" else None,
            "difference": round(cluster.difference, 1),
            "unit": comparison.unit,
            "p": float(f"{cluster.p:.3g}"),
        }
        for number, cluster in enumerate(comparison.clusters, 1)
    ]


def write_tables(output_directory: Path, comparison: PressureComparison) -> None:
    """Write the CSV files in long format (one value per row), for import into statistics programs."""
    columns = "cluster", "side", "region", "along", "area_cm2", "difference", "unit", "p"
    _write_csv(
        output_directory / "clusters.csv",
        columns,
        ([row[name] for name in columns] for row in build_cluster_rows(comparison)),
    )
    _write_csv(
        output_directory / "cluster_values.csv",
        ("group", "person", "side", "step", "cluster", "unit", "value"),
        _iter_cluster_values(comparison),
    )
    _write_measure_tables(output_directory, comparison)


def build_study_rows(study: Study) -> list[ClusterRow]:
    """Return one row per cluster, with the adjusted mean of each condition in it."""
    return [
        {
            "cluster": number,
            "side": cluster.side,
            **cluster.location,
            **{
                f"mean_{label.lower()}": round(mean, 1)
                for label, mean in zip(CONDITION_LABELS, cluster.means, strict=False)
            },
            "unit": study.unit,
            "p": float(f"{cluster.p:.3g}"),
        }
        for number, cluster in enumerate(study.clusters, 1)
    ]


def write_study_files(output_directory: Path, study: Study) -> None:
    """Write the tables and arrays of `study`, under the names that a comparison of two images uses."""
    rows = build_study_rows(study)
    columns = list(rows[0]) if rows else ["cluster", "side", "unit", "p"]
    _write_csv(output_directory / "clusters.csv", columns, (list(row.values()) for row in rows))
    _write_csv(
        output_directory / "cluster_values.csv",
        ("group", "person", "side", *study.covariate_names, "cluster", "unit", "value"),
        (
            (
                CONDITION_LABELS[unit.condition],
                unit.person,
                cluster.side,
                *unit.covariates,
                number,
                study.unit,
                round(float(values[cluster.cells].mean()), 1),
            )
            for number, cluster in enumerate(study.clusters, 1)
            for unit, values in zip(*study.sides[cluster.side][:2], strict=True)
        ),
    )
    _write_measure_tables(output_directory, study)
    arrays: dict[str, Any] = {"pitch_mm": PITCH_MM, "unit": study.unit, "design": study.design.value}
    for side, result in study.sides.items():
        arrays |= {
            f"{side}_{name}": getattr(result, name) for name in ("values", "means", "tested", "f", "p")
        }
        arrays[f"{side}_group"] = [CONDITION_LABELS[unit.condition] for unit in result.units]
        arrays[f"{side}_person"] = [unit.person for unit in result.units]
        arrays[f"{side}_covariates"] = [unit.covariates for unit in result.units]
    np.savez_compressed(output_directory / "arrays.npz", **arrays)


def _write_measure_tables(output_directory: Path, comparison: PressureComparison | Study) -> None:
    key = "group", "person", "side"
    _write_csv(
        output_directory / "steps.csv",
        (*key, "source", "start_s", "measure", "unit", "value"),
        _iter_step_values(comparison),
    )
    _write_csv(
        output_directory / "people.csv",
        (*key, "measure", "unit", "mean", "sd", "n"),
        _iter_person_values(comparison),
    )


def write_arrays(path: Path, comparison: PressureComparison) -> None:
    arrays: dict[str, Any] = {
        "pitch_mm": PITCH_MM,
        "unit": comparison.unit,
        "design": comparison.design.value,
    }
    for side, maps in comparison.sides.items():
        cluster_labels = np.zeros(maps.p.shape, int)
        for number, cluster in enumerate(comparison.clusters, 1):
            cluster_labels[cluster.cells & (cluster.side == side)] = number
        side_arrays: dict[str, Array] = {
            name: getattr(maps, name)
            for name in ("mean_a", "mean_b", "difference", "tested", "t", "p", "images")
        }
        side_arrays |= {"clusters": cluster_labels, "group": np.array([unit.group for unit in maps.units])}
        side_arrays |= {"person": np.array([unit.person for unit in maps.units])}
        arrays |= {f"{side}_{name}": array for name, array in side_arrays.items()}
    np.savez_compressed(path, **arrays)


def _iter_cluster_values(comparison: PressureComparison) -> Iterator[Sequence[object]]:
    for number, cluster in enumerate(comparison.clusters, 1):
        maps = comparison.sides[cluster.side]
        for unit, image in zip(maps.units, maps.images, strict=True):
            value = round(float(image[cluster.cells].mean()), 1)
            yield unit.group, unit.person, cluster.side, unit.step, number, comparison.unit, value


def _iter_feet(comparison: PressureComparison | Study) -> Iterator[tuple[tuple[str, str, str], list[Stance]]]:
    for group, people in zip(CONDITION_LABELS, comparison.included_stances, strict=False):
        for person, stances in people.items():
            for side in comparison.sides:
                yield (group, person, side), [stance for stance in stances if stance.side == side]


def _iter_step_values(comparison: PressureComparison | Study) -> Iterator[Sequence[object]]:
    for key, stances in _iter_feet(comparison):
        for stance in stances:
            start_s = round(stance.strike_s, 3) if stance.step.timed else None
            for name, definition in MEASURES.items():
                if (value := stance.values.get(name)) is not None:
                    yield *key, stance.source, start_s, name, definition.unit, definition.round_value(value)


def _iter_person_values(comparison: PressureComparison | Study) -> Iterator[Sequence[object]]:
    for key, stances in _iter_feet(comparison):
        for name, definition in MEASURES.items():
            if values := [value for stance in stances if (value := stance.values.get(name)) is not None]:
                sd = definition.round_value(float(np.std(values, ddof=1))) if len(values) > 1 else None
                yield (
                    *key,
                    name,
                    definition.unit,
                    definition.round_value(float(np.mean(values))),
                    sd,
                    len(values),
                )


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        write_csv(file, columns, rows)
