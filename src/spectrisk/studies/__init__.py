"""The figures that are not sweeps. Each study is a package of three modules.

settings   `Settings`, a `StudySettings`: the study's section of config.yaml
measure    `measure(settings, streams) -> DataFrame`: the rows of one draw
figure     `summarize(settings, measured) -> DataFrame`: the numbers behind the figure;
           `claims(settings, table) -> list[Claim]` and `draw(settings, table) -> Figure`

The pipeline batches the draws, adds a `draw` column to their rows, and writes every file.
"""
