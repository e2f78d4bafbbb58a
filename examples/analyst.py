"""Fill a messy spreadsheet, see which cells look wrong, and write the report. Files go to the current folder."""

import numpy as np
import pandas as pd

import rankfill


def make_spreadsheet(path):
    """Made-up soil samples, with blanks, "n/a", a detection limit and three slipped decimal points."""
    rng = np.random.default_rng(0)
    clay, humus = rng.standard_normal((2, 200))
    signals = {
        "clay (%)": 24 + 5 * clay,
        "sand (%)": 45 - 8 * clay + humus,
        "carbon (g/kg)": 22 + 1.5 * clay + 5 * humus,
        "nitrogen (g/kg)": 1.9 + 0.1 * clay + 0.4 * humus,
        "potassium (mg/kg)": 180 + 35 * clay + 15 * humus,
        "density (g/cm3)": 1.35 - 0.04 * clay - 0.09 * humus,
        "pH": 6.4 + 0.3 * clay - 0.2 * humus,
        "zinc (mg/kg)": 3.2 + 0.5 * clay + 0.6 * humus,
    }
    table = pd.DataFrame(signals, index=pd.Index([f"S{n:03}" for n in range(1, 201)], name="sample"))
    table += 0.2 * table.std().to_numpy() * rng.standard_normal(table.shape)
    slips = {("S017", "pH"): 10, ("S088", "clay (%)"): 0.1, ("S140", "carbon (g/kg)"): 10}
    sheet = (
        table.round(2).astype(object).mask(rng.random(table.shape) < 0.1).mask(rng.random(table.shape) < 0.02, "n/a")
    )
    sheet.loc[table["zinc (mg/kg)"] < 2, "zinc (mg/kg)"] = "<2"
    for cell, factor in slips.items():
        sheet.loc[cell] = round(factor * table.loc[cell], 2)
    sheet.insert(0, "field", rng.choice(["north", "south", "orchard"], len(sheet)))
    sheet.to_excel(path)


make_spreadsheet("soil.xlsx")

fit = rankfill.complete(rankfill.read("soil.xlsx"))
print(fit.summary(), end="\n\n")
print(fit.outliers().to_frame().round(2), end="\n\n")

fit.filled().write("soil-filled.xlsx")
fit.report("soil-report.html", title="Soil samples")
print("Wrote soil-filled.xlsx. Open soil-report.html in a browser.")
