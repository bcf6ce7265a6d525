"""Signal processing for mass spectra on a common m/z grid."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints

# SNIP's window, as a share of the grid: wider than a peak, narrower than the baseline's bends.
# Model files rely on it: a different one needs a new version of their format.
_BASELINE_WINDOW = 0.03
_PEAK_TO_NOISE = 5.0


def remove_baseline(spectra: Floats) -> Floats:
    """Subtract each spectrum's own SNIP baseline."""
    from pybaselines.smooth import snip

    half_window = max(2, round(_BASELINE_WINDOW * spectra.shape[1]))
    # Smoothing keeps the baseline in the middle of the noise, not along its lower edge.
    settings = {"decreasing": True, "smooth_half_window": max(1, half_window // 16)}
    baselines = [snip(row, half_window, **settings)[0] for row in spectra]
    return np.asarray(spectra - np.array(baselines))


def normalize_current(spectra: Floats) -> Floats:
    """Scale each spectrum to a mean absolute intensity of 1 (total ion current)."""
    current = np.nanmean(np.abs(spectra), axis=1, keepdims=True)
    return np.asarray(spectra / np.where(current > 0, current, 1.0))


def pick_peaks(mean_spectrum: Floats) -> Ints:
    """Grid points at the local maxima that stand clear of the point-to-point noise."""
    from scipy.signal import find_peaks

    # Second differences of white noise have √6 times its SD, and 1.4826 makes a median an SD.
    noise = 1.4826 * np.median(np.abs(np.diff(mean_spectrum, 2))) / np.sqrt(6)
    peaks, _ = find_peaks(mean_spectrum, prominence=_PEAK_TO_NOISE * noise)
    return np.asarray(peaks, dtype=np.int64)
