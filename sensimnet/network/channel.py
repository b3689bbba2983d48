"""Where the radios stand, and the quality of the link between every two of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sensimnet.core.arrays import ArrayPair, FloatArray
from sensimnet.core.streams import Streams, mixed
from sensimnet.network.links.base import LinkKind
from sensimnet.network.radios.base import from_db, intact
from sensimnet.network.spec import NetworkSpec, PathLoss, Position


@dataclass(frozen=True, eq=False)
class Channel:
    """Tables by [sender, receiver], in the order of `NetworkSpec.radio_names`.

    The first three describe a frame that is alone on the air. The power matters where frames
    overlap.
    """

    link: LinkKind
    snr: FloatArray  # A ratio; infinite on a perfect link.
    delivery: FloatArray  # The chance that a data frame arrives.
    ack_delivery: FloatArray  # The chance that the ACK of that frame gets back to its sender.
    power: FloatArray  # Received power, as a multiple of `snr`'s noise; 0 where nothing is heard.
    weakest_power: float  # With no path loss, the weakest signal of any.

    def power_at(self, dbm: float) -> float:
        """Return a threshold in the units of `power`. With no path loss, every signal meets it."""
        model = self.link.spec.path_loss
        return self.weakest_power if model is None else float(from_db(dbm - model.noise_floor_dbm))


def survey(link: LinkKind, streams: Streams) -> Channel:
    """Work out every link from the given SNRs, positions or measurements."""
    spec = link.spec
    radio = spec.radio
    snr, power = signal(spec, streams)
    kept = 1 - _by_sender([node.loss for node in spec.nodes], 0.0)
    forward, reverse = _reach(spec, snr)
    delivery = forward * kept
    ack_delivery = reverse * kept
    if link.has_crc:
        given_rate = np.array([*(node.bit_error_rate or 0.0 for node in spec.nodes), 0.0])
        pairs = np.nonzero(delivery + ack_delivery)
        error_rate = radio.bit_error_rate(snr[pairs]) + given_rate[pairs[0]]
        delivery[pairs] *= intact(error_rate, 8 * radio.frame_bytes)
        ack_delivery[pairs] *= intact(error_rate, 8 * radio.ack_bytes)

    weakest_power = float(power.min())
    if spec.measured_delivery is not None:
        power = power * ((forward > 0) | (forward.T > 0))
    np.fill_diagonal(delivery, 0.0)
    return Channel(link, snr, delivery, ack_delivery, power, weakest_power)


def _by_sender(values: list[float], of_fusion: float) -> FloatArray:
    return np.array([*values, of_fusion])[:, None]


def signal(spec: NetworkSpec, streams: Streams) -> ArrayPair:
    """Return each link's SNR and power."""
    if (model := spec.path_loss) is not None:
        loss_db = path_loss_db(spec.radio_names, spec.positions, model, streams)
        snr = from_db(spec.radio.tx_power_dbm - loss_db - model.noise_floor_dbm)
        return snr, snr
    given_db = [np.inf if node.snr_db is None else node.snr_db for node in spec.nodes]
    snr = np.repeat(from_db(_by_sender(given_db, np.inf)), len(given_db) + 1, axis=1)
    snr[-1] = snr[:, -1]  # A node hears the fusion centre as well as the fusion centre hears it.
    # All perfect links have one power, so far above the noise that only interference counts.
    return snr, np.minimum(snr, 1e12)


def _reach(spec: NetworkSpec, snr: FloatArray) -> ArrayPair:
    """Return the share of data frames, and of their ACKs, that the surroundings let through."""
    if spec.measured_delivery is not None:
        row = {name: index for index, name in enumerate(spec.radio_names)}
        measured = np.full(snr.shape, np.nan)
        for (sender, receiver), share in spec.measured_delivery.items():
            measured[row[sender], row[receiver]] = share
        forward = np.nan_to_num(measured)
        return forward, np.where(np.isnan(measured.T), forward, measured.T)
    if spec.path_loss is not None:
        heard = spec.radio.detects(snr).astype(float)
    else:
        heard = np.zeros(snr.shape)
        heard[:, -1] = 1.0
    needed_db = [
        -np.inf if each.needed_snr_db is None else each.needed_snr_db for each in spec.nodes
    ]
    heard[:-1, -1] *= snr[:-1, -1] >= from_db(needed_db)
    return heard, heard


def scatter(
    names: Iterable[str], width_m: float, height_m: float, streams: Streams
) -> dict[str, Position]:
    """Place each node uniformly in a field. A node's position depends on its name alone."""
    draws = {name: streams.get("position", name).random(2).tolist() for name in names}
    return {name: (x * width_m, y * height_m) for name, (x, y) in draws.items()}


def path_loss_db(
    names: Sequence[str], positions: Mapping[str, Position], model: PathLoss, streams: Streams
) -> FloatArray:
    """Return the loss between each pair of radios; closer than 1 m counts as 1 m."""
    x_m, y_m = np.array([positions[name] for name in names]).T
    distance_m = np.maximum(np.hypot(x_m[:, None] - x_m, y_m[:, None] - y_m), 1.0)
    loss_db: FloatArray = model.reference_loss_db + 10 * model.exponent * np.log10(distance_m)
    if model.shadowing_db:
        loss_db += model.shadowing_db * _pair_normals(names, streams)
    return loss_db


def _pair_normals(names: Sequence[str], streams: Streams) -> FloatArray:
    """Return a symmetric table of standard normals, each fixed by its own two names.

    A stream for every pair would be too slow, so each name draws a key, and the sum of two keys
    goes through the SplitMix64 mixing function.
    """
    from scipy.special import ndtri

    keys = np.array(
        [streams.get("shadowing", name).integers(2**64, dtype=np.uint64) for name in names]
    )
    normals: FloatArray = ndtri(((mixed(keys[:, None] + keys) >> 12) + 0.5) / 2.0**52)
    return normals
