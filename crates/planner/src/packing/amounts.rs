//! Arithmetic on vectors of amounts, and the conversions to and from floating point.

/// Whether `size` is within `room` in every dimension.
pub(super) fn fits(size: &[u64], room: &[u64]) -> bool {
    size.iter().zip(room).all(|(size, room)| size <= room)
}

/// How many times `size` fits into `room`, up to `most`.
pub(super) fn times(size: &[u64], room: &[u64], most: u32) -> u32 {
    size.iter().zip(room).fold(most, |most, (&size, &room)| {
        // Multiplying is much quicker than dividing, and usually settles it.
        if size.checked_mul(most.into()).is_some_and(|all| all <= room) {
            most
        } else {
            u32::try_from(room / size).unwrap_or(most)
        }
    })
}

/// Takes `count` of `size` out of `room`. They must fit.
pub(super) fn take(room: &mut [u64], size: &[u64], count: u32) {
    for (room, size) in room.iter_mut().zip(size) {
        *room -= size * u64::from(count);
    }
}

/// Undoes [`take`].
pub(super) fn give_back(room: &mut [u64], size: &[u64], count: u32) {
    for (room, size) in room.iter_mut().zip(size) {
        *room += size * u64::from(count);
    }
}

/// The largest part of `room` that `size` takes in any dimension.
pub(super) fn share(size: &[u64], room: &[u64]) -> f64 {
    size.iter().zip(room).map(|(&size, &room)| ratio(size, room)).fold(0.0, f64::max)
}

/// The sum of `amounts`, each times its weight.
pub(super) fn weigh(amounts: &[u64], weights: &[f64]) -> f64 {
    amounts.iter().zip(weights).map(|(&amount, weight)| real(amount) * weight).sum()
}

/// `part / whole`, where nothing of nothing is 0.
pub(super) fn ratio(part: u64, whole: u64) -> f64 {
    real(part) / real(whole.max(1))
}

#[expect(clippy::cast_precision_loss, reason = "floating point only guides the search")]
pub(super) fn real(amount: u64) -> f64 {
    amount as f64
}

/// Rounds down, into the range of a count.
#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the cast saturates")]
pub(super) fn whole(amount: f64) -> u32 {
    amount as u32
}
