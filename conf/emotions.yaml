# The emotion names that corpora use, and the VLSP class of each. Case does not matter.
# A name under `left_out` is neither class, so that label is not used. Any other name is an error.
neutral: [neutral, neu, neutrality, calm, trung tính, trung lập, bình thường]
negative: [negative, neg, angry, anger, ang, sad, sadness, fear, fearful, fea, disgust, disgusted, dis,
  contempt, frustrated, frustration, fru, anxious, anxiety, tiêu cực, tức giận, giận dữ, giận, buồn, buồn bã,
  sợ, sợ hãi]
left_out: [happy, happiness, hap, joy, enjoyment, excited, exc, positive, pos, surprise, surprised, sur, bored,
  boredom, other, oth, xxx, tích cực, vui, vui vẻ, hạnh phúc, ngạc nhiên]
