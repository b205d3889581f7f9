"""The masks on the edges into one node, as a table and a picture."""

import dataclasses
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pipelines.papers import tables
from pipelines.papers.lab import Column, Lab, Model
from tfgnn_agg import files


@dataclasses.dataclass(frozen=True)
class HeatMap:
    """The column's problem names the node. `picture` is relative to the page."""

    column: Column
    model: Model
    picture: str

    @property
    def columns(self) -> list[Column]:
        return [self.column]

    @property
    def models(self) -> list[Model]:
        return [self.model]

    def markdown(self, lab: Lab) -> str:
        if not lab.cell(self.column, self.model).scores:
            return f"{self.column.title}: {tables.NOT_RUN}."
        seeds = [result["senders"] for result in lab.results(self.column, self.model)]
        rows = [
            [
                runs[0]["id"],
                "yes" if runs[0]["same_class"] else "no",
                f"{tables.mean_and_deviation([np.mean(run['mask']) for run in runs], '.3f')} ({len(runs)})",
            ]
            for runs in zip(*seeds, strict=True)
        ]
        return f"{tables.grid(['Sender', 'Same class', 'Mean mask'], rows)}\n\n![{self.column.title}]({self.picture})"

    def draw(self, lab: Lab, folder: Path) -> None:
        """Writes the first seed's picture, if it has run."""
        for result in lab.results(self.column, self.model)[:1]:
            senders, figure = result["senders"], Figure(figsize=(8, 2.2), layout="constrained")
            axes = figure.subplots()
            image = axes.imshow([sender["mask"] for sender in senders], vmin=0, vmax=1, aspect="auto")
            names = [f"{sender['id']}, {'same' if sender['same_class'] else 'other'} class" for sender in senders]
            axes.set(title=self.column.title, xlabel="Hidden feature", yticks=range(len(names)), yticklabels=names)
            figure.colorbar(image, label="Mask")
            with files.atomic(folder / self.picture) as temporary:
                figure.savefig(temporary, metadata={"Software": None})
